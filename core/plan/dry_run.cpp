#include "core/plan/dry_run.h"

#include <algorithm>
#include <utility>

#include "core/graph/loop_attributes.h"
#include "core/plan/stage_text.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// An absent tensor is one whose shape is unknown.
using Tensors = std::vector<Tensor>;

/// A shape that neither exceeds.
Shape covering_shape(const Tensor& one, const Tensor& other) {
  if (one.shape().rank() != other.shape().rank()) {
    return (other.element_count() > one.element_count() ? other : one).shape();
  }
  Shape shape = one.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = std::max(shape[axis], other.shape()[axis]);
  }
  return shape;
}

class DryRun {
 public:
  /// With `expected`, it only gathers those.
  DryRun(const Executable& executable, const DryRunOptions& options, Ledger& ledger,
         MemoryPlan& plan, ExpectedShapes* expected = nullptr)
      : executable_(executable),
        options_(options),
        ledger_(ledger),
        plan_(plan),
        values_(executable),
        lowering_{.uses_arenas = options.uses_arenas,
                  .finds_segments = options.lists_graphs,
                  .shapes = expected,
                  .fit = &options.fit} {}

  int64_t run(const ShapeMap& shapes) && {
    give_inputs(shapes);
    Tensors outputs = read(*executable_.schedule);
    // On the CPU, an output that shares its bytes with anything is copied.
    for (size_t index = 0; index < outputs.size() && is_on_cpu(); ++index) {
      if (Tensor& output = outputs[index]; is_present(output) && !is_sole_owner(output)) {
        output = ledger_.hold(borrow(output), nullptr, executable_.model.graph.outputs[index],
                              ledger_.now());
      }
    }
    return first_inexact_step_;
  }

 private:
  bool is_on_cpu() const { return executable_.device.kind == DeviceKind::cpu; }
  bool takes_bounds() const { return lowering_.shapes == nullptr; }

  void give_inputs(const ShapeMap& shapes) {
    const Model& model = executable_.model;
    for (size_t index = 0; index < model.inputs.size(); ++index) {
      const Port& port = model.inputs[index];
      const ValueId id = model.graph.inputs[index];
      if (const auto given = shapes.find(port.name); given != shapes.end()) {
        const Tensor input = on_the_device(port.type, given->second);
        // A delegate's programs count their own arguments.
        plan_.inputs_bytes =
            checked_add(plan_.inputs_bytes, executable_.delegate ? 0 : input.byte_count());
        values_.set(id, input);
        if (!is_on_cpu()) {
          values_.hold({Reference::Place::mirror, id}, placeholder(port.type, given->second));
        }
      } else if (is_present(executable_.defaults[index])) {
        values_.set_default(index);
      } else {
        mark_inexact(plan_.unbounded_nodes, port.name);
      }
    }
  }

  Tensor on_the_device(DataType type, const Shape& shape) const {
    return {type, shape, nullptr, {}, executable_.device};
  }

  void mark_inexact(std::vector<std::string>& list, const std::string& name) {
    plan_.exact = false;
    first_inexact_step_ = std::min(first_inexact_step_, ledger_.now());
    list.push_back(name);
  }

  /// False if it fails, which need not happen in a run: the largest sizes need not go together, and
  /// a branch need not be taken.
  bool attempt(FunctionRef<void()> action) {
    try {
      action();
      return true;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {
      if (plan_.exact && takes_bounds()) {
        throw;
      }
      ++failures_;
      return false;
    }
  }

  Tensors read(const Schedule& schedule) {
    for (size_t next = 0; next < schedule.steps.size();) {
      Stage stage;
      attempt([&] {
        stage = lower(executable_, schedule, next, values_, options_.threads, lowering_);
      });
      if (stage.is_empty()) {
        skip(schedule.steps[next++]);
      } else {
        read(stage);
        next += stage.step_count;
      }
    }
    return values_.take_outputs(schedule);
  }

  Tensors read_body(const Schedule& body, Tensors inputs) {
    values_.give_inputs(body, std::move(inputs));
    ++depth_;
    Tensors outputs = read(body);
    --depth_;
    return outputs;
  }

  void skip(const Step& step) {
    const auto has_shape = [&](ValueId id) {
      return id == no_value || is_present(values_[{Reference::Place::weight, id}]) ||
             is_present(values_[{Reference::Place::value, id}]);
    };
    const Node& node = step.node();
    if (std::ranges::all_of(node.inputs, has_shape) && has_shape(node.fusion.residual)) {
      mark_inexact(plan_.unbounded_nodes, node.name);
      list(fmt::format("data decides what {} does, and what follows from it", node.label()));
    }
    for (const ValueId id : step.released) {
      values_.release({Reference::Place::value, id});
    }
    ledger_.advance_to(ledger_.now() + 1);
  }

  void list(const std::string& line) const {
    if (options_.listing != nullptr) {
      options_.listing->push_back(std::string(2 * depth_, ' ') + line);
    }
  }

  void read(const Stage& stage) {
    const int64_t start = ledger_.now();
    for (const Node* node : stage.banded_nodes) {
      if (plan_.banded_nodes.empty() || plan_.banded_nodes.back() != node->name) {
        plan_.banded_nodes.push_back(node->name);
      }
    }
    if (options_.listing != nullptr) {
      std::ranges::for_each(stage_heading(stage, executable_.model, values_),
                            [&](const std::string& line) { list(line); });
    }
    for (const Instruction& instruction : stage.instructions) {
      ledger_.advance_to(start + instruction.step, instruction.node);
      if (options_.listing != nullptr) {
        if (const auto heading = segment_heading(stage, instruction)) {
          list(*heading);
        }
        list(instruction_text(stage, instruction, executable_.model));
      }
      if (const auto* allocate = std::get_if<Instruction::Allocate>(&instruction.action)) {
        book(stage, *instruction.node, *allocate);
      } else if (const auto* release = std::get_if<Instruction::Release>(&instruction.action)) {
        values_.release(release->reference);
      } else if (const auto* define = std::get_if<Instruction::Define>(&instruction.action)) {
        book(stage, *define);
      } else if (const auto* call = std::get_if<Instruction::Call>(&instruction.action)) {
        Tensors outputs = estimate(stage, *call);
        values_.set_outputs(*instruction.node, outputs);
      } else if (const auto* launch = std::get_if<Instruction::Launch>(&instruction.action)) {
        book(*instruction.node, *launch);
      }
    }
    const bool has_nested_steps = ledger_.now() > start + stage.duration;
    ledger_.advance_to(has_nested_steps ? ledger_.now() + 1 : start + stage.duration);
  }

  void book(const Stage& stage, const Node& node, const Instruction::Allocate& allocate) {
    const Operand& operand = stage.operands[allocate.operand];
    const Tensor block = stage.share(allocate.operand, values_);
    values_.hold(operand.reference, operand.reference.place == Reference::Place::arena
                                        ? ledger_.hold_arena(stage, block)
                                        : ledger_.hold(block, &node, operand.value, ledger_.now()));
  }

  void book(const Stage& stage, const Instruction::Define& define) {
    const Operand& operand = stage.operands[define.operand];
    Tensor tensor = stage.share(define.operand, values_);
    if (operand.reference.place == Reference::Place::literal) {
      tensor =
          ledger_.hold(options_.host_memory.copy(tensor), nullptr, operand.value, ledger_.now());
    }
    values_.set(operand.value, std::move(tensor), define.is_known);
  }

  void book(const Node& node, const Instruction::Launch& launch) {
    if (!launch.program || !takes_bounds() || !(plan_.exact || options_.compiles_bounds)) {
      return;
    }
    try {
      ledger_.hold_for_program(node, launch.program->working_bytes());
    } catch (...) {
      rethrow_within(node.label());
    }
  }

  Tensors estimate(const Stage& stage, const Instruction::Call& call) {
    const Step& step = *call.step;
    OperandTensors tensors;
    tensors.share(stage, call.operands, values_);
    if (step.bodies.empty()) {
      return bound_outputs(*call.operation, tensors.inputs());
    }
    return step.node().op == "If" ? estimate_if(step, tensors.inputs()[0])
                                  : estimate_loop(step, tensors.inputs());
  }

  Tensors bound_outputs(const Operation& operation, Inputs inputs) {
    const Node& node = operation.node();
    const size_t place = begin_bound(node);
    Tensors outputs(node.outputs.size());
    if (!operation.schema().bound_rule ||
        !attempt([&] { operation.bound_outputs(inputs, outputs); })) {
      return give_up(node, place);
    }
    return hold_outputs(node, std::move(outputs),
                        operation.is_on_device() ? executable_.device : Device());
  }

  /// Returns the node's place in the list of those that are bounded.
  size_t begin_bound(const Node& node) {
    mark_inexact(plan_.bounded_nodes, node.name);
    lowering_.sizes_are_bounds = takes_bounds();
    return plan_.bounded_nodes.size() - 1;
  }

  Tensors give_up(const Node& node, size_t place) {
    plan_.bounded_nodes.erase(plan_.bounded_nodes.begin() + static_cast<int64_t>(place));
    mark_inexact(plan_.unbounded_nodes, node.name);
    return Tensors(node.outputs.size());
  }

  /// Gives a block of its own, from now on, to each that has no owner.
  Tensors hold_outputs(const Node& node, Tensors outputs, Device side) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      Tensor& output = outputs[index];
      if (!takes_bounds()) {
        output = {};
      } else if (is_present(output) && output.owner().use_count() == 0) {
        output = ledger_.hold({output.type(), output.shape(), nullptr, {}, side}, &node,
                              node.outputs[index], ledger_.now());
      }
    }
    return outputs;
  }

  /// Reads a body and frees its results, keeping only their shapes.
  Tensors result_shapes(const Schedule& body, Tensors inputs) {
    Tensors results = read_body(body, std::move(inputs));
    for (Tensor& result : results) {
      result = is_present(result) ? placeholder(result.type(), result.shape()) : Tensor();
    }
    ledger_.advance_to(ledger_.now() + 1);
    return results;
  }

  Tensors estimate_if(const Step& step, const Tensor& condition) {
    const Node& node = step.node();
    const bool has_guess = has_values(condition) && condition.element_count() == 1;
    const bool guess = !has_guess || scalar_as<bool>(condition);
    const Schedule& likely = step.bodies[node.body_index(guess ? "then_branch" : "else_branch")];
    const Schedule& other = step.bodies[node.body_index(guess ? "else_branch" : "then_branch")];
    if (has_guess && !lowering_.sizes_are_bounds) {
      return read_body(likely, {});
    }

    // A condition that comes from bounds may turn out otherwise, so both branches count.
    begin_bound(node);
    Tensors results = result_shapes(likely, {});
    const int64_t failures = failures_;
    const size_t unbounded = plan_.unbounded_nodes.size();
    list("or else");
    const Tensors rivals = result_shapes(other, {});
    // What fails there is for other shapes, as the condition says. The rest of it still counts.
    const bool is_excused = has_guess && failures_ > failures;
    if (is_excused) {
      plan_.unbounded_nodes.resize(unbounded);
    }
    for (size_t index = 0; index < results.size(); ++index) {
      Tensor& result = results[index];
      if (is_present(result) && is_present(rivals[index])) {
        result = placeholder(result.type(), covering_shape(result, rivals[index]));
      } else if (!is_excused) {
        result = {};
      }
    }
    return hold_outputs(node, std::move(results), executable_.device);
  }

  /// One trip stands for all of them, if it leaves the carried shapes as they were.
  Tensors estimate_loop(const Step& step, Inputs inputs) {
    const Node& node = step.node();
    const int64_t start = ledger_.now();
    const size_t carried = step.bodies[0].graph->inputs.size() - 2;
    const auto is_replaced = [&](size_t index) {
      return index < carried &&
             std::ranges::count(node.integers(loop_attribute::appended), index) == 0;
    };
    const size_t place = begin_bound(node);

    Tensors arguments;
    for (const DataType type : {DataType::int64, DataType::boolean}) {
      arguments.push_back(ledger_.hold(placeholder(type, {}), &node, no_value, start));
    }
    for (size_t index = 0; index < carried; ++index) {
      // After the first trip, a carried value has a block beside the one that it started in.
      const Tensor& first = inputs[2 + index];
      arguments.push_back(is_replaced(index)
                              ? ledger_.hold(on_the_device(first.type(), first.shape()), &node,
                                             node.outputs[index], start)
                              : Tensor());
    }
    const Tensors results = result_shapes(step.bodies[0], std::move(arguments));
    const bool parts_are_alike = plan_.bounded_nodes.size() == place + 1;

    Tensors outputs(node.outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& result = results[1 + index];
      const Tensor first = index < carried ? inputs[2 + index] : Tensor();
      if (is_replaced(index)) {
        outputs[index] = result.shape() == first.shape() ? result : Tensor();
      } else if (const std::optional<Shape> shape = gathered_shape(first, result, inputs.find(0))) {
        outputs[index] =
            ledger_.hold(on_the_device(result.type(), *shape), &node, node.outputs[index], start);
        // It grows by half at a time, unless it knows from its first part how large it will be.
        const bool grows_once = parts_are_alike && node.flag(loop_attribute::runs_every_trip);
        const auto outgrown =
            static_cast<int64_t>((grows_once ? first : outputs[index]).byte_count());
        ledger_.hold(on_the_device(DataType::uint8, {outgrown / 2 * 3}), &node, no_value, start);
      }
    }
    if (!std::ranges::all_of(outputs, is_present)) {
      return give_up(node, place);
    }
    return hold_outputs(node, std::move(outputs), executable_.device);
  }

  /// Of `part` from each trip, after `first` if that is present and else on a new axis.
  static std::optional<Shape> gathered_shape(const Tensor& first, const Tensor& part,
                                             const Tensor* limit) {
    if (!is_present(part) || limit == nullptr || !has_values(*limit) ||
        limit->element_count() != 1) {
      return std::nullopt;
    }
    // Exporters spell "while" as a count that is never reached.
    constexpr int64_t most_trips = int64_t{1} << 24U;
    const int64_t trips = std::max<int64_t>(scalar_as<int64_t>(*limit), 0);
    Shape shape = is_present(first) ? part.shape() : concatenate({1}, part.shape());
    if (trips > most_trips || shape.rank() == 0) {
      return std::nullopt;
    }
    shape[0] = checked_add(checked_multiply(shape[0], trips),
                           first.shape().rank() > 0 ? first.shape()[0] : 0);
    return shape;
  }

  const Executable& executable_;
  const DryRunOptions& options_;
  Ledger& ledger_;
  MemoryPlan& plan_;
  RunValues values_;
  LoweringOptions lowering_;
  int64_t first_inexact_step_ = Ledger::never;
  int64_t failures_ = 0;
  /// Of the nested graph in hand.
  size_t depth_ = 0;
};

}  // namespace

int64_t dry_run(const Executable& executable, const ShapeMap& shapes, const DryRunOptions& options,
                Ledger& ledger, MemoryPlan& plan) {
  return DryRun(executable, options, ledger, plan).run(shapes);
}

ExpectedShapes expected_shapes(const Executable& executable, const ShapeMap& shapes,
                               const DryRunOptions& options) {
  ExpectedShapes expected(executable.model.values.size());
  Ledger ledger(executable);
  MemoryPlan plan;
  DryRun(executable, options, ledger, plan, &expected).run(shapes);
  return expected;
}

}  // namespace tare::internal
