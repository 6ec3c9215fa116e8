#include "core/plan/lower.h"

#include <algorithm>
#include <array>
#include <memory_resource>

#include "core/base/byte_size.h"
#include "core/plan/abstract_values.h"
#include "core/plan/bands/write_bands.h"
#include "core/plan/chains.h"
#include "core/plan/delegation.h"
#include "core/plan/segments.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

class Lowering final : private KernelHost {
 public:
  /// With `inlines_branches`, an If whose condition is known gives way to that branch's steps. With
  /// `ends_before_swelling`, the arena is given back before such a result is made, which can reuse
  /// it.
  Lowering(const Executable& executable, GuardedValues& before, ThreadPool& threads,
           const LoweringOptions& options, const Tactics& tactics, bool inlines_branches,
           bool ends_before_swelling)
      : device_(executable.device),
        caches_(executable.schedule->caches),
        threads_(threads),
        options_(options),
        tactics_(tactics),
        inlines_branches_(inlines_branches),
        ends_before_swelling_(ends_before_swelling),
        builder_(executable.device),
        values_(executable, before, builder_),
        delegation_(executable, values_, builder_, options.watch == Watch::launches) {}

  /// Takes as many as it can. False if it began one that it could not finish; then, as after an
  /// error, only `step_count` is of use.
  bool take_steps(std::span<const Step> steps) {
    for (std::span bands = tactics_.bands; step_count_ < steps.size();) {
      const size_t end = bands.empty() ? steps.size() : std::min(bands.front().first, steps.size());
      if (step_count_ == end) {
        write_bands(bands.front(), values_, builder_,
                    [&](const Step& step) { decide(step, false); });
        step_count_ += bands.front().steps.size();
        bands = bands.subspan(1);
        continue;
      }
      if (const size_t chained = take_chain(steps.first(end).subspan(step_count_)); chained > 0) {
        step_count_ += chained;
        continue;
      }
      const Step& step = steps[step_count_];
      may_end_before_ = ends_before_swelling_ && step_count_ > 0 ? &step : nullptr;
      const Outcome outcome = take(step, step_count_ == 0);
      if (outcome == Outcome::blocked) {
        download_shape_sources(step);
      }
      if (outcome == Outcome::blocked || outcome == Outcome::abandoned) {
        return outcome == Outcome::blocked;
      }
      ++step_count_;
      if (outcome == Outcome::called) {
        is_call_ = true;
        break;
      }
    }
    return true;
  }

  size_t step_count() const { return step_count_; }
  bool is_call() const { return is_call_; }

  Stage finish(std::span<const ValueId> outputs, UsesArena uses_arena) && {
    delegation_.close();
    Stage stage = std::move(builder_).finish(values_.results(), outputs, uses_arena);
    stage.step_count = step_count_;
    return stage;
  }

 private:
  enum class Outcome : uint8_t { taken, called, blocked, abandoned };
  using Extras = std::array<AbstractTensor, OperandList::most_extras>;

  // Only shape arithmetic runs here, and its kernels need neither of the last two.
  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { fail(ErrorCode::internal, "lowering takes no memory"); }
  std::vector<Tensor> run_body(size_t /*body*/, std::vector<Tensor> /*inputs*/) override {
    fail(ErrorCode::internal, "lowering runs no nested graph");
  }

  Outcome take(const Step& step, bool may_call = false) {
    try {
      const Outcome outcome = decide(step, may_call);
      if (outcome == Outcome::taken || outcome == Outcome::called) {
        std::ranges::for_each(step.released, [&](ValueId id) { values_.release(id); });
      }
      return outcome;
    } catch (...) {
      rethrow_within(step.node().label());
    }
  }

  Outcome decide(const Step& step, bool may_call) {
    const Node& node = step.node();
    const Schema& schema = step.operation.schema();
    if (inlines_branches_ && node.is("If") && values_[node.inputs[0]].is_known) {
      return inline_branch(step) ? Outcome::taken : Outcome::abandoned;
    }
    if ((!schema.shape_rule && !may_call) || !gather_inputs(step)) {
      return Outcome::blocked;
    }
    outputs_.assign(node.outputs.size(), Tensor());
    step.operation.describe_outputs(inputs(), outputs_);
    if (step.follows_a_cache) {
      lay_out_like_pasts(node);
    }
    if (&step == may_end_before_ && swells()) {
      return Outcome::blocked;
    }
    builder_.begin_step(node);
    if (delegation_.takes(step) && step.operation.has_work(outputs_)) {
      observe(step, [&] { delegation_.add(step, {inputs(), outputs_, threads_}); });
    } else if (!node.engine || is_no_op(step)) {
      if (StepLog::Entry* entry = log(step)) {
        tactics_.log->note_view(*entry, inputs(), outputs_[0]);
      }
      observe(step, [&] { define_view(node.outputs[0], node.inputs[0], outputs_[0]); });
    } else if (!step.operation.has_work(outputs_) && !runs_tail(step)) {
      observe(step, [&] { define_outputs(node, false); });
    } else {
      const Operation& operation =
          step.suits_the_host(inputs(), outputs_) ? *step.host_twin : step.operation;
      if (is_shape_arithmetic(step, operation)) {
        evaluate(operation);
      } else {
        launch(step, operation);
      }
    }
    if (!schema.shape_rule) {
      return Outcome::called;
    }
    std::ranges::for_each(node.outputs, [&](ValueId id) { note_shape(id); });
    return Outcome::taken;
  }

  /// The caller decides in each run whether a cache grows in place, by the layout of its past.
  void lay_out_like_pasts(const Node& node) {
    for (const Cache& cache : caches_) {
      if (cache.node == &node && values_[cache.past].tensor.layout() == Layout::tokens_first) {
        Tensor& present = outputs_[cache.output];
        present = view_as(present, present.shape(), Layout::tokens_first);
      }
    }
  }

  void define_view(ValueId id, ValueId source, const Tensor& like) {
    delegation_.makes(source) ? delegation_.add_view(id, source, like)
                              : values_.define_view(id, source, like);
  }

  /// Whether the step in hand makes a large result of little, as the pasting of masks does.
  bool swells() const {
    uint64_t read_bytes = 0;
    for (const AbstractTensor& input : inputs_) {
      read_bytes += is_present(input.tensor) ? input.tensor.byte_count() : 0;
    }
    return !outputs_.empty() && is_present(outputs_[0]) &&
           outputs_[0].byte_count() >= 16 * mebibyte && outputs_[0].byte_count() / 64 > read_bytes;
  }

  Inputs inputs() const { return Inputs(input_pointers_); }

  /// Null unless the step is to be logged.
  StepLog::Entry* log(const Step& step) const {
    return tactics_.log != nullptr ? tactics_.log->find(step) : nullptr;
  }

  /// The shape rule's arguments. If and Loop have none, and read their conditions when they run.
  bool gather_inputs(const Step& step) {
    const Node& node = step.node();
    inputs_.clear();
    inputs_.reserve(node.inputs.size());
    input_pointers_.assign(node.inputs.size(), nullptr);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      if (id == no_value) {
        inputs_.emplace_back();
        continue;
      }
      note_shape(id);
      const AbstractValue& value = values_[id];
      const bool is_read = is_present(value.tensor) && is_read_by_the_rule(step, index);
      const AbstractTensor& input =
          is_read ? inputs_.emplace_back(values_.read(id)) : inputs_.emplace_back(value);
      input_pointers_[index] = &input.tensor;
      if (!is_present(input.tensor)) {
        return false;
      }
    }
    return !step.tail || is_present(values_[node.fusion.residual].tensor);
  }

  static bool has_flag(const Step& step, size_t input, unsigned flag) {
    return (step.operation.schema().input_flags(input) & flag) != 0;
  }

  static bool is_read_by_the_rule(const Step& step, size_t input) {
    return step.bodies.empty() && has_flag(step, input, is::shape_source);
  }

  void download_shape_sources(const Step& step) {
    const Node& node = step.node();
    builder_.resume(node);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      if (id != no_value && is_read_by_the_rule(step, index)) {
        values_.on(Side::host, id);
      }
    }
    values_.await_downloads();
  }

  void note_shape(ValueId id) {
    if (options_.shapes != nullptr && id != no_value && is_present(values_[id].tensor)) {
      (*options_.shapes)[id] = values_[id].tensor.shape();
    }
  }

  bool inline_branch(const Step& step) {
    const Node& node = step.node();
    const bool condition = scalar_as<bool>(values_.read(node.inputs[0]).tensor);
    const Schedule& branch =
        step.bodies[node.body_index(condition ? "then_branch" : "else_branch")];
    builder_.begin_step(node);
    if (!take_all(branch)) {
      return false;
    }
    builder_.resume(node);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId result = branch.graph->outputs[index];
      if (!is_present(values_[result].tensor)) {
        return false;
      }
      if (node.has_output(index)) {
        define_view(node.outputs[index], result, values_[result].tensor);
      }
    }
    std::ranges::for_each(branch.leftovers, [&](ValueId id) { values_.release(id); });
    return true;
  }

  bool take_all(const Schedule& nested) {
    for (std::span steps = nested.steps; !steps.empty();) {
      const size_t chained = take_chain(steps);
      if (chained == 0 && take(steps.front()) != Outcome::taken) {
        return false;
      }
      steps = steps.subspan(std::max<size_t>(chained, 1));
    }
    return true;
  }

  bool is_streamed(ValueId id) const {
    return options_.fit != nullptr && options_.fit->streamed.contains(id);
  }

  /// Gives each streamed weight among a launch's operands a buffer, and fills that.
  void load_streamed(std::span<AbstractTensor> operands) {
    for (AbstractTensor& operand : operands) {
      if (is_streamed(operand.value)) {
        operand.buffer = loaded_.emplace_back(
            builder_.load(operand.tensor, operand.value, tactics_.loads_ahead));
      }
    }
  }

  void release_streamed() {
    std::ranges::for_each(loaded_, [&](BufferId id) { builder_.drop_user(id); });
    loaded_.clear();
  }

  /// Returns how many of the steps it has given one launch, which may be none.
  size_t take_chain(std::span<const Step> steps) {
    // Smaller sizes may not chain alike, and the steps one by one bound whatever they do.
    if (options_.watch == Watch::every_node || options_.sizes_are_bounds ||
        tactics_.log != nullptr || delegation_.is_active()) {
      return 0;
    }
    std::optional<ChainLaunch> chain =
        find_chain(steps, device_, values_, builder_, threads_, options_.fit);
    if (!chain) {
      return 0;
    }
    for (const Step& step : chain->steps) {
      builder_.begin_step(step.node());
    }
    for (AbstractTensor& output : chain->outputs) {
      builder_.add_user(output.buffer);
      if (output.buffer == no_buffer) {
        output.buffer = builder_.allocate(output.tensor, {Reference::Place::value, output.value});
      }
      values_.define(output);
    }
    if (chain->host != nullptr) {
      chain->host->joined = std::make_shared<const Instruction::JoinedChain>(
          Instruction::JoinedChain{chain->steps, std::move(chain->loop),
                                   builder_.add_operands(chain->inputs, chain->outputs, {})});
    } else {
      launch_chain(*chain);
    }
    std::ranges::for_each(chain->released, [&](ValueId id) { values_.release(id); });
    return chain->steps.size();
  }

  void launch_chain(ChainLaunch& chain) {
    const Step& last = chain.steps.back();
    if (options_.watch == Watch::launches) {
      builder_.emit(Instruction::Enter{builder_.add_operands(chain.inputs, {}, {}), chain.steps});
    }
    load_streamed(chain.inputs);
    builder_.emit(Instruction::Launch{&last.operation, std::move(chain.kernel),
                                      builder_.add_operands(chain.inputs, chain.outputs, {}),
                                      Activation(), chain.steps});
    release_streamed();
    if (options_.watch == Watch::launches) {
      emit_leave(last.node());
    }
  }

  /// A Slice that takes everything, say, or a Transpose that only undoes a layout.
  bool is_no_op(const Step& step) const {
    const Schema& schema = step.operation.schema();
    const Node& node = step.node();
    if ((!schema.is_view && schema.keeps_order == nullptr && schema.axis_order == nullptr) ||
        options_.sizes_are_bounds || node.is_overridden || is_streamed(node.inputs[0])) {
      return false;
    }
    const Tensor& input = inputs_[0].tensor;
    const Tensor& output = outputs_[0];
    if (schema.is_view) {
      return is_same_memory(input, output);
    }
    if (schema.axis_order != nullptr) {
      return is_same_memory(input, output, schema.axis_order(node, input.shape().rank()));
    }
    return input.element_count() == output.element_count() && input.layout() == Layout::row_major &&
           output.layout() == Layout::row_major && schema.keeps_order(node, inputs());
  }

  /// A fused residual that would need broadcasting is added by the nodes that were merged.
  bool runs_tail(const Step& step) {
    return step.tail && values_[step.node().fusion.residual].tensor.shape() != outputs_[0].shape();
  }

  /// For outputs with no buffers: empty ones and literals.
  void define_outputs(const Node& node, bool are_known) {
    for (size_t index = 0; index < outputs_.size(); ++index) {
      if (node.has_output(index)) {
        values_.define({outputs_[index], no_buffer, node.outputs[index]}, are_known);
      }
    }
  }

  bool is_shape_arithmetic(const Step& step, const Operation& operation) {
    const Node& node = step.node();
    const Engine& engine = *node.engine;
    // On a device, a step that is left for the host to run would split a graph.
    const int64_t most = device_.kind == DeviceKind::cpu ? most_known_elements : small_elements;
    const auto is_large = [&](const Tensor& output) { return output.element_count() > most; };
    if (options_.watch == Watch::every_node || operation.is_on_device() ||
        !operation.schema().shape_rule || operation.schema().is_random || engine.is_external ||
        (engine.accepts & ~fused::chain) != 0 || !engine.packed_inputs.empty() ||
        std::ranges::any_of(outputs_, is_large)) {
      return false;
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] != no_value && !has_flag(step, index, is::shape_only) &&
          !values_[node.inputs[index]].is_known && inputs_[index].tensor.element_count() > 0) {
        return false;
      }
    }
    return true;
  }

  void evaluate(const Operation& operation) {
    const Node& node = operation.node();
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] != no_value && !has_values(inputs_[index].tensor) &&
          (operation.schema().input_flags(index) & is::shape_only) == 0) {
        inputs_[index] = values_.read(node.inputs[index]);
      }
    }
    const BoundKernel kernel = operation.bind({inputs(), outputs_, threads_});
    const uint64_t alignment = traits_of(DeviceKind::cpu).alignment;
    const auto take_bytes = [&](uint64_t bytes) {
      void* data = bytes > 0 ? literals_.allocate(bytes, alignment) : nullptr;
      return std::span(static_cast<std::byte*>(data), bytes);
    };
    for (Tensor& output : outputs_) {
      if (is_present(output)) {
        output = {output.type(),  output.shape(), take_bytes(output.byte_count()).data(), {}, {},
                  output.layout()};
      }
    }
    const Epilogue none;
    KernelContext context(*this, inputs(), outputs_, none);
    context.give_scratch(take_bytes(kernel.scratch_bytes));
    kernel.run(context);
    define_outputs(node, true);
  }

  void launch(const Step& step, const Operation& operation) {
    const Node& node = step.node();
    const bool has_tail = runs_tail(step);
    delegation_.close_before(step);
    const Extras extras = place_inputs(step, operation, has_tail);
    const bool is_call = !operation.schema().shape_rule;
    const bool is_watched = options_.watch != Watch::nothing && !is_in_tail_ && !is_call;
    if (is_watched) {
      emit_enter(step);
    }
    const std::span names(has_tail ? step.tail->graph->inputs : node.outputs);
    if (operation.has_work(outputs_)) {
      emit_launch(step, operation, extras, names, has_tail);
    } else {
      values_.define({outputs_[0], no_buffer, names[0]});
    }
    if (has_tail) {
      is_in_tail_ = true;
      const bool is_taken = take_all(*step.tail);
      TARE_CHECK_AS(internal, is_taken, "the nodes that were merged into it need a shape");
      is_in_tail_ = false;
      builder_.resume(node);
    }
    if (is_watched) {
      emit_leave(node);
    }
  }

  /// Brings each input to the side where the kernel reads it, and gives the extras but scratch.
  Extras place_inputs(const Step& step, const Operation& operation, bool has_tail) {
    const Node& node = step.node();
    const Side side = operation.is_on_device() ? Side::device : Side::host;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == no_value || is_read_by_the_rule(step, index)) {
        continue;
      }
      const bool stays = node.engine->works_anywhere || has_flag(step, index, is::shape_only);
      const Side wanted = stays ? Side::either : side;
      inputs_[index] = values_.on(has_flag(step, index, is::shape_source) ? Side::host : wanted,
                                  node.inputs[index]);
    }
    Extras extras;
    if (node.fusion.bias != no_value) {
      extras[OperandList::bias] = values_.on(side, node.fusion.bias);
    }
    if (step.tail && !has_tail) {
      extras[OperandList::residual] = values_.on(side, node.fusion.residual);
    }
    for (size_t slot = 0; slot < operation.packed.size(); ++slot) {
      extras[OperandList::first_packed + slot] = values_[operation.packed[slot]];
    }
    values_.await_downloads();
    return extras;
  }

  void emit_launch(const Step& step, const Operation& operation, Extras extras,
                   std::span<const ValueId> names, bool has_tail) {
    const bool is_call = !operation.schema().shape_rule;
    const Device side = operation.is_on_device() ? device_ : Device();
    BoundKernel kernel = operation.bind({inputs(), outputs_, threads_});
    load_streamed(inputs_);
    load_streamed(extras);
    bool is_in_place = false;
    std::vector<AbstractTensor> outputs(outputs_.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (const Tensor& like = outputs_[index]; is_present(like)) {
        const Tensor tensor(like.type(), like.shape(), nullptr, {}, is_call ? Device() : side,
                            like.layout());
        const AbstractTensor* reused =
            index == 0 && !has_tail && !is_call ? reuse_an_input(step, tensor) : nullptr;
        is_in_place = is_in_place || reused != nullptr;
        outputs[index] =
            reused != nullptr
                ? AbstractTensor{tensor, reused->buffer, names[index], reused->offset}
                : AbstractTensor{tensor,
                                 builder_.allocate(tensor, {Reference::Place::value, names[index]}),
                                 names[index]};
      }
    }
    AbstractTensor& scratch = extras[OperandList::scratch];
    if (kernel.scratch_bytes > 0) {
      scratch.tensor = {
          DataType::uint8, {static_cast<int64_t>(kernel.scratch_bytes)}, nullptr, {}, side};
      scratch.buffer = builder_.allocate(scratch.tensor, {Reference::Place::scratch});
    }
    if (StepLog::Entry* entry = side == device_ && !is_call ? log(step) : nullptr) {
      entry->is_in_place = is_in_place;
      tactics_.log->note_launch(*entry, inputs_, outputs, extras);
    }

    Instruction::Launch launch{&operation, std::move(kernel),
                               builder_.add_operands(inputs_, outputs, extras),
                               has_tail ? Activation() : step.node().fusion.activation};
    if (is_call) {
      builder_.emit(Instruction::Call{std::move(launch), &step});
    } else {
      builder_.emit(std::move(launch));
      for (const AbstractTensor& output : outputs) {
        if (output.value != no_value) {
          values_.define(output);
        }
      }
    }
    builder_.drop_user(scratch.buffer);
    release_streamed();
  }

  /// Takes a share in the buffer of an input that dies with the step, if one can hold `output`.
  const AbstractTensor* reuse_an_input(const Step& step, const Tensor& output) {
    for (const ValueId id : step.reusable) {
      const AbstractValue& input = values_[id];
      const Tensor& tensor = input.tensor;
      if (builder_.may_overwrite(input.buffer) && tensor.device() == output.device() &&
          tensor.type() == output.type() && tensor.layout() == output.layout() &&
          tensor.shape() == output.shape()) {
        builder_.add_user(input.buffer);
        return &input;
      }
    }
    return nullptr;
  }

  /// For a step that launches nothing.
  void observe(const Step& step, FunctionRef<void()> define) {
    const bool is_watched = options_.watch == Watch::every_node && !is_in_tail_;
    if (is_watched) {
      emit_enter(step);
    }
    define();
    if (is_watched) {
      emit_leave(step.node());
    }
  }

  void emit_enter(const Step& step) {
    Extras extras;
    if (step.tail) {
      extras[OperandList::residual] = values_[step.node().fusion.residual];
    }
    builder_.emit(Instruction::Enter{builder_.add_operands(inputs_, {}, extras)});
  }

  void emit_leave(const Node& node) {
    if (std::ranges::any_of(node.outputs, [&](ValueId id) { return delegation_.makes(id); })) {
      delegation_.close();
      builder_.resume(node);
    }
    std::vector<AbstractTensor> outputs(node.outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (node.has_output(index)) {
        outputs[index] = values_[node.outputs[index]];
      }
    }
    builder_.emit(Instruction::Leave{builder_.add_operands({}, outputs, {})});
  }

  Device device_;
  std::span<const Cache> caches_;
  ThreadPool& threads_;
  const LoweringOptions& options_;
  const Tactics& tactics_;
  bool inlines_branches_;
  bool ends_before_swelling_;
  /// Null, or the outermost step in hand.
  const Step* may_end_before_ = nullptr;
  bool is_in_tail_ = false;
  bool is_call_ = false;
  size_t step_count_ = 0;
  StageBuilder builder_;
  AbstractValues values_;
  Delegation delegation_;
  std::pmr::monotonic_buffer_resource literals_;

  /// Of the step in hand.
  std::vector<AbstractTensor> inputs_;
  std::vector<const Tensor*> input_pointers_;
  std::vector<Tensor> outputs_;
  std::vector<BufferId> loaded_;
};

// Data gives a later stage new shapes in most runs, so packing a small one costs more than it
// saves. On a device it pays, since blocks that come and go would keep launches from being one
// graph. A call leaves the place of the arena to its bodies.
UsesArena arena_policy(Device device, bool is_outermost, bool is_reused, bool is_call) {
  if (device.kind != DeviceKind::cpu) {
    return is_call ? UsesArena::never : UsesArena::always;
  }
  if (!is_outermost) {
    return UsesArena::never;
  }
  return is_reused ? UsesArena::always : UsesArena::if_large;
}

/// A cache has a new length at each token. With stages of their own for the steps that follow it,
/// those in between serve every length.
std::span<const Step> up_to_a_caches_edge(std::span<const Step> steps) {
  const auto edge =
      std::ranges::find(steps, !steps.front().follows_a_cache, &Step::follows_a_cache);
  return {steps.begin(), edge};
}

}  // namespace

Stage lower_by(const Tactics& tactics, const Executable& executable, const Schedule& schedule,
               size_t first, GuardedValues& before, ThreadPool& threads,
               const LoweringOptions& options) {
  const bool is_outermost = &schedule == executable.schedule.get();
  const bool is_first = is_outermost && first == 0;
  // Later on, a plan may not know the condition, and would then differ from the run.
  const bool inlines_branches = is_first && options.watch != Watch::every_node;
  // On a device it would cost a submission. A bound must also cover sizes that do not swell.
  const bool ends_before_swelling = is_outermost && !is_first && !options.sizes_are_bounds &&
                                    executable.target().kind == DeviceKind::cpu;
  std::span steps = std::span(schedule.steps).subspan(first);
  // On a device each stage is a submission, and bands need long stretches to choose from.
  if (executable.target().kind == DeviceKind::cpu &&
      (options.fit == nullptr || !options.fit->room)) {
    steps = up_to_a_caches_edge(steps);
  }

  std::optional<Lowering> lowering(std::in_place, executable, before, threads, options, tactics,
                                   inlines_branches, ends_before_swelling);
  bool is_whole = false;
  try {
    is_whole = lowering->take_steps(steps);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) {
      throw;
    }
    is_whole = false;  // The steps before it run first, since they may fail too.
  }
  if (!is_whole) {
    // The guards stay, since they cover the reason for which the stage ends here.
    const size_t count = lowering->step_count();
    lowering.emplace(executable, before, threads, options, tactics, inlines_branches && count > 0,
                     ends_before_swelling);
    lowering->take_steps(steps.first(std::max<size_t>(count, 1)));
  }
  const bool is_between_caches = first > 0 && schedule.steps[first - 1].follows_a_cache &&
                                 !steps.front().follows_a_cache && !lowering->is_call();
  UsesArena uses_arena = options.uses_arenas
                             ? arena_policy(executable.device, is_outermost,
                                            is_first || is_between_caches, lowering->is_call())
                             : UsesArena::never;
  // A value's bands have no home but the arena.
  uses_arena = tactics.bands.empty() ? uses_arena : UsesArena::always;
  Stage stage = std::move(*lowering).finish(executable.model.graph.outputs, uses_arena);
  if (options.finds_segments && uses_arena == UsesArena::always && tactics.bands.empty()) {
    stage.segments = find_segments(stage, is_first);
  }
  return stage;
}

}  // namespace tare::internal
