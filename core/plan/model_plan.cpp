#include "core/plan/model_plan.h"

#include <algorithm>

#include "core/base/byte_size.h"
#include "core/graph/loop_attributes.h"
#include "core/plan/rehearsal.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

bool is_known(const Sketch& sketch) { return is_present(sketch.tensor); }

class WholeRun {
 public:
  WholeRun(const Executable& executable, ThreadPool& threads, const TensorFactory& host_memory)
      : executable_(executable), rehearsal_(executable, threads, host_memory) {}

  MemoryPlan plan(const WeightTally& weights, const ShapeMap& shapes) && {
    give_inputs(shapes);
    for (const Step& step : executable_.schedule->steps) {
      if (!try_following(step, true)) {
        close_stage();
        estimate(step);
        stage_start_ = rehearsal_.now();
      }
    }
    close_stage();
    deliver_outputs();
    list_tensors();

    const auto total = [&](uint64_t run_bytes) {
      return std::max(weights.loading_bytes,
                      checked_add(checked_add(weights.bytes, plan_.inputs_bytes), run_bytes));
    };
    const bool on_cpu = executable_.device.kind == DeviceKind::cpu;
    const uint64_t alignment = on_cpu ? 1 : traits_of(executable_.device.kind).alignment;
    plan_.weights_bytes = weights.bytes;
    plan_.loading_bytes = weights.loading_bytes;
    plan_.least_bytes = total(run_peak(first_unsure_step_, 1));
    plan_.total_bytes = in_whole_pages(total(run_peak(RehearsedBuffer::never, alignment)) +
                                           weights.padding_bytes + (alignment - 1) * shapes.size(),
                                       executable_.device);
    return std::move(plan_);
  }

 private:
  void give_inputs(const ShapeMap& shapes) {
    const Model& model = executable_.model;
    for (size_t index = 0; index < model.inputs.size(); ++index) {
      const Port& port = model.inputs[index];
      const Tensor& fallback = executable_.defaults[index];
      Sketch sketch;
      if (const auto given = shapes.find(port.name); given != shapes.end()) {
        sketch.tensor = Tensor(port.type, given->second, nullptr, {}, executable_.device);
        plan_.inputs_bytes = checked_add(plan_.inputs_bytes, sketch.tensor.byte_count());
      } else if (is_present(fallback)) {
        sketch = Sketch::of(fallback);
        const bool is_at_hand = is_on_host(fallback) && has_values(fallback) &&
                                fallback.element_count() <= most_followed_elements;
        sketch.elements = is_at_hand ? fallback : Tensor();
      } else {
        doubt(plan_.unbounded_nodes, port.name);
      }
      rehearsal_.set(model.graph.inputs[index], sketch);
    }
  }

  void doubt(std::vector<std::string>& list, const std::string& name) {
    plan_.exact = false;
    first_unsure_step_ = std::min(first_unsure_step_, rehearsal_.now());
    list.push_back(name);
  }

  template <typename Follow>
  bool attempt(const Step& step, const Follow& follow) {
    try {
      return follow();
    } catch (const Error&) {
      if (plan_.exact) {
        rethrow_within(step.node().label());
      }
      return false;  // The largest sizes need not go together, and a branch need not be taken.
    }
  }

  bool try_following(const Step& step, bool suits_arena) {
    nodes_.resize(rehearsal_.now() + 1);
    nodes_.back() = &step.node();
    return attempt(step, [&] { return rehearsal_.follow(step, suits_arena); });
  }

  /// For a step that could not be followed.
  void estimate(const Step& step) {
    const Node& node = step.node();
    const bool has_shapes = std::ranges::all_of(
        node.inputs, [&](ValueId id) { return id == no_value || is_known(rehearsal_[id]); });
    if (has_shapes && node.op == "If") {
      rehearsal_.finish(step, follow_if(step));
    } else if (has_shapes && node.op == "Loop") {
      rehearsal_.finish(step, follow_loop(step));
    } else if (has_shapes && step.operation.schema().bound_rule) {
      doubt(plan_.bounded_nodes, node.name);
      if (!attempt(step, [&] { return rehearsal_.follow_at_most(step); })) {
        plan_.bounded_nodes.pop_back();
        give_up(step, true);
      }
    } else {
      give_up(step, has_shapes);
    }
  }

  void give_up(const Step& step, bool is_the_cause) {
    if (is_the_cause) {
      doubt(plan_.unbounded_nodes, step.node().name);
    }
    rehearsal_.finish(step, std::vector<Sketch>(step.node().outputs.size()));
  }

  std::vector<Sketch> follow_body(const Schedule& body, std::vector<Sketch> inputs) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      rehearsal_.set(body.graph->inputs[index], std::move(inputs[index]));
    }
    for (const Step& step : body.steps) {
      if (!try_following(step, false)) {
        estimate(step);
      }
    }
    std::vector<Sketch> outputs;
    outputs.reserve(body.graph->outputs.size());
    for (const ValueId id : body.graph->outputs) {
      outputs.push_back(rehearsal_.share(id));
    }
    std::ranges::for_each(body.leftovers, [&](ValueId id) { rehearsal_.release(id); });
    return outputs;
  }

  std::vector<Sketch> follow_if(const Step& step) {
    const Node& node = step.node();
    const Schedule& chosen = step.bodies[node.body_index("then_branch")];
    const Schedule& other = step.bodies[node.body_index("else_branch")];
    if (const Tensor condition = rehearsal_[node.inputs[0]].elements;
        condition.element_count() == 1) {
      return follow_body(scalar_as<bool>(condition) ? chosen : other, {});
    }
    doubt(plan_.bounded_nodes, node.name);
    std::vector<Sketch> results = follow_body(chosen, {});
    std::vector<Sketch> rivals = follow_body(other, {});
    for (size_t index = 0; index < results.size(); ++index) {
      if (!is_known(rivals[index]) ||
          (is_known(results[index]) &&
           rivals[index].tensor.element_count() > results[index].tensor.element_count())) {
        std::swap(results[index], rivals[index]);
      }
      rehearsal_.drop(rivals[index]);
      results[index].elements = {};
    }
    return results;
  }

  /// One trip stands for all of them, if it leaves the carried shapes as they were.
  std::vector<Sketch> follow_loop(const Step& step) {
    const Node& node = step.node();
    const int64_t start = rehearsal_.now();
    const size_t carried = step.bodies[0].graph->inputs.size() - 2;
    const auto is_appended = [&](size_t index) {
      return std::ranges::count(node.integers(loop_attribute::appended), index) > 0;
    };
    const Tensor limit = node.input(0) != no_value ? rehearsal_[node.input(0)].elements : Tensor();
    const auto place = std::ssize(plan_.bounded_nodes);
    doubt(plan_.bounded_nodes, node.name);

    std::vector<Sketch> arguments{{placeholder(DataType::int64, {})},
                                  {placeholder(DataType::boolean, {})}};
    for (size_t index = 0; index < carried; ++index) {
      const Tensor& first = rehearsal_[node.inputs[2 + index]].tensor;
      // After the first trip, a carried value has a buffer beside the one that it started in.
      arguments.push_back(is_appended(index) ? Sketch() : hold(node, index, first, start));
    }
    const std::vector<Sketch> results = follow_body(step.bodies[0], std::move(arguments));

    std::vector<Sketch> outputs(node.outputs.size());
    bool is_bounded = true;
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& result = results[1 + index].tensor;
      const Tensor first = index < carried ? rehearsal_[node.inputs[2 + index]].tensor : Tensor();
      if (index < carried && !is_appended(index)) {
        is_bounded = is_bounded && is_present(result) && result.shape() == first.shape();
        outputs[index] = hold(node, index, result, rehearsal_.now());
      } else if (is_present(result) && limit.element_count() == 1) {
        outputs[index] = gather(node, index, first, result, scalar_as<int64_t>(limit), start);
      }
      is_bounded = is_bounded && is_known(outputs[index]);
    }
    std::ranges::for_each(results, [&](const Sketch& result) { rehearsal_.drop(result); });
    if (!is_bounded) {
      plan_.bounded_nodes.erase(plan_.bounded_nodes.begin() + place);
      doubt(plan_.unbounded_nodes, node.name);
      std::ranges::for_each(outputs,
                            [&](Sketch& output) { rehearsal_.drop(std::exchange(output, {})); });
    }
    return outputs;
  }

  Sketch hold(const Node& loop, size_t output, const Tensor& like, int64_t from) {
    if (!is_present(like)) {
      return {};
    }
    return {.tensor = {like.type(), like.shape(), nullptr, {}, executable_.device},
            .buffer = rehearsal_.add_buffer(like.byte_count(), &loop, loop.outputs[output], from)};
  }

  /// `part` from each trip, after `first` if that is present and else on a new axis.
  Sketch gather(const Node& loop, size_t output, const Tensor& first, const Tensor& part,
                int64_t trips, int64_t start) {
    // Exporters spell "while" as a count that is never reached.
    constexpr int64_t most_trips = int64_t{1} << 24U;
    Shape shape = is_present(first) ? part.shape() : concatenate({1}, part.shape());
    if (trips > most_trips || shape.rank() == 0) {
      return {};
    }
    shape[0] = checked_add(checked_multiply(shape[0], std::max<int64_t>(trips, 0)),
                           first.shape().rank() > 0 ? first.shape()[0] : 0);
    const Tensor whole = placeholder(part.type(), shape);
    if (!loop.flag(loop_attribute::runs_every_trip)) {
      // It grows by half at a time, and is then copied to its true size.
      rehearsal_.drop(
          {.buffer = rehearsal_.add_buffer(whole.byte_count() / 2 * 3, &loop, no_value, start)});
    }
    return hold(loop, output, whole, start);
  }

  void close_stage() {
    const size_t first = std::exchange(first_of_stage_, rehearsal_.buffers().size());
    const uint64_t bytes = rehearsal_.close_stage(arenas_.empty());
    arenas_.push_back({stage_start_, rehearsal_.now(), bytes});
    if (bytes > plan_.arena_bytes) {
      std::vector<Lifetime> members;
      for (const RehearsedBuffer& buffer : std::span(rehearsal_.buffers()).subspan(first)) {
        if (buffer.offset) {
          members.push_back(buffer.life);
        }
      }
      plan_.arena_bytes = bytes;
      plan_.lower_bound_bytes = peak_of(members).bytes;
    }
  }

  /// On the CPU, an output that shares its bytes with anything is copied.
  void deliver_outputs() {
    if (executable_.device.kind != DeviceKind::cpu) {
      return;
    }
    const std::vector<ValueId>& ids = executable_.model.graph.outputs;
    const std::vector<Sketch> outputs = [&] {
      std::vector<Sketch> shared(ids.size());
      std::ranges::transform(ids, shared.begin(), [&](ValueId id) { return rehearsal_.share(id); });
      return shared;
    }();
    std::ranges::for_each(executable_.schedule->leftovers,
                          [&](ValueId id) { rehearsal_.release(id); });
    for (size_t index = 0; index < ids.size(); ++index) {
      const Sketch& output = outputs[index];
      if (output.buffer == no_buffer || rehearsal_.buffers()[output.buffer].users > 1) {
        rehearsal_.add_buffer(output.tensor.byte_count(), nullptr, ids[index], rehearsal_.now());
        rehearsal_.drop(output);
      }
    }
  }

  /// Of the arenas, and the buffers outside them, that are taken before the step `end`.
  uint64_t run_peak(int64_t end, uint64_t alignment) const {
    std::vector<Lifetime> lives = arenas_;
    for (const RehearsedBuffer& buffer : rehearsal_.buffers()) {
      if (!buffer.offset) {
        lives.push_back(
            {buffer.life.first, buffer.life.end, round_up(buffer.life.bytes, alignment)});
      }
    }
    std::erase_if(
        lives, [&](const Lifetime& life) { return life.first >= end || life.first >= life.end; });
    return peak_of(lives).bytes;
  }

  void list_tensors() {
    std::vector<Lifetime> lives;
    for (const RehearsedBuffer& buffer : rehearsal_.buffers()) {
      lives.push_back(buffer.life);
      plan_.tensors.push_back(
          {buffer.value != no_value ? executable_.model.values[buffer.value].name : "",
           buffer.node != nullptr ? buffer.node->name : "", buffer.life.bytes, buffer.life.first,
           std::min(buffer.life.end - 1, rehearsal_.now()), buffer.offset});
    }
    plan_.peak_step = peak_of(lives).step;
    // The steps of a residual's tail, and the end of a nested graph, go by the step before.
    for (int64_t step = std::min(plan_.peak_step, std::ssize(nodes_) - 1);
         step >= 0 && plan_.peak_node.empty(); --step) {
      plan_.peak_node = nodes_[step] != nullptr ? nodes_[step]->name : "";
    }
  }

  const Executable& executable_;
  Rehearsal rehearsal_;
  MemoryPlan plan_;
  std::vector<Lifetime> arenas_;
  /// By step.
  std::vector<const Node*> nodes_;
  int64_t stage_start_ = 0;
  size_t first_of_stage_ = 0;
  int64_t first_unsure_step_ = RehearsedBuffer::never;
};

/// Rounded up, as --memory-limit takes it.
std::string as_limit(uint64_t bytes) {
  return bytes > mebibyte ? fmt::format("{}MiB", ceil_divide(bytes, mebibyte))
                          : fmt::format("{}KiB", ceil_divide(bytes, kibibyte));
}

}  // namespace

MemoryPlan plan_run(const Executable& executable, const WeightTally& weights,
                    const ShapeMap& shapes, ThreadPool& threads, const TensorFactory& host_memory) {
  return WholeRun(executable, threads, host_memory).plan(weights, shapes);
}

uint64_t in_whole_pages(uint64_t bytes, Device device) {
  return round_up(bytes, traits_of(device.kind).page_bytes);
}

OutOfMemory does_not_fit(const MemoryPlan& plan, Device device, uint64_t limit) {
  const uint64_t needed = surely_needed_bytes(plan);
  const bool peaks_in_loading =
      plan.loading_bytes > plan.weights_bytes && plan.loading_bytes == plan.least_bytes;
  std::string message = fmt::format(
      "the model does not fit in {} on {}: it needs {}{} (weights {}, {} {})", format_bytes(limit),
      device.name(), plan.exact ? "" : "at least ", format_bytes(needed),
      format_bytes(plan.weights_bytes), peaks_in_loading ? "loading them" : "activations",
      format_bytes(needed - plan.weights_bytes));
  if (!peaks_in_loading && !plan.peak_node.empty()) {
    message += "\n  peak at node " + plan.peak_node;
  }
  message +=
      fmt::format("\n  try --memory-limit {}{}{}; `tare plan` shows what is alive at the peak",
                  as_limit(plan.total_bytes), plan.unbounded_nodes.empty() ? "" : " or more",
                  peaks_in_loading ? "" : ", or a smaller input");
  return {message, plan.total_bytes, 0, limit};
}

}  // namespace tare::internal
