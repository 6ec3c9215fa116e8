#include "core/run/execution.h"

#include <algorithm>

namespace tare::internal {
namespace {

/// An input that dies with the step, and whose memory can hold `output`; or null.
const Tensor* reusable_input(const Step& step, const ExecutionValues& values,
                             const Tensor& output) {
  for (const ValueId id : step.reusable) {
    // A second owner is a view of the same bytes; with none, they are the caller's or an arena's.
    const Tensor& input = values[id];
    if (input.owner().use_count() == 1 && step.may_overwrite(input, output)) {
      return &input;
    }
  }
  return nullptr;
}

/// A Slice that takes everything, say. Exported loops are full of them.
bool changes_nothing(const Operation& operation, Inputs inputs, const Tensor& output) {
  const auto keeps_order = operation.schema().keeps_order;
  return keeps_order != nullptr && inputs[0].element_count() == output.element_count() &&
         inputs[0].layout() == Layout::row_major && output.layout() == Layout::row_major &&
         keeps_order(operation.node(), inputs);
}

}  // namespace

Execution::Execution(ExecutionValues& values, const TensorFactory& host_memory, ThreadPool& threads,
                     DeviceQueue* device, Observer* observer, const Stopper& stopper)
    : values_(values),
      host_memory_(host_memory),
      threads_(threads),
      device_(device),
      observer_(observer),
      stopper_(stopper) {
  if (observer_ != nullptr) {
    observer_->begin(device_);
  }
}

std::vector<Tensor> Execution::run(const Schedule& schedule, std::vector<Tensor> inputs,
                                   StagePlans* plans) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    values_.set(schedule.graph->inputs[index], std::move(inputs[index]));
  }
  Frame& frame = depth_ < frames_.size() ? frames_[depth_] : frames_.emplace_back();
  ++depth_;
  const std::span steps(schedule.steps);
  for (size_t next = 0; next < steps.size();) {
    const auto plan = plans != nullptr && steps[next].operation.schema().shape_rule
                          ? plans->plan_from(next, values_)
                          : nullptr;
    if (plan && plan->step_count > 0) {
      run_stage(steps.subspan(next, plan->step_count), *plan, frame);
      next += plan->step_count;
    } else {
      run_step(steps[next++], frame);
    }
  }
  --depth_;

  std::vector<Tensor> outputs;
  outputs.reserve(schedule.graph->outputs.size());
  for (const ValueId id : schedule.graph->outputs) {
    outputs.push_back(values_[id]);
  }
  for (const ValueId id : schedule.leftovers) {
    values_.release(id);
  }
  return outputs;
}

std::vector<Tensor> Execution::run_body(size_t body, std::vector<Tensor> inputs) {
  stopper_.check();  // A body may have no step.
  return run(frames_[depth_ - 1].step->bodies[body], std::move(inputs));
}

void Execution::run_stage(std::span<const Step> steps, const StagePlan& plan, Frame& frame) {
  Tensor arena;
  try {
    arena = (device_ != nullptr ? device_->memory() : host_memory_)
                .make(DataType::uint8, {static_cast<int64_t>(plan.arena_bytes)});
  } catch (...) {
    rethrow_within("the steps from " + steps.front().node().label());
  }
  frame.arena = &arena;
  std::span slots(plan.slots);
  for (const Step& step : steps) {
    frame.slots = slots.first(slots.empty() ? 0 : step.node().outputs.size() + 1);
    slots = slots.subspan(frame.slots.size());
    run_step(step, frame);
  }
  frame.arena = nullptr;
  frame.slots = {};
}

void Execution::run_step(const Step& step, Frame& frame) {
  try {
    stopper_.check();
    if (device_ != nullptr) {
      device_->running_node = &step.node();
    }
    frame.step = &step;
    perform(frame);
  } catch (const LateError&) {
    throw;
  } catch (...) {
    rethrow_within(step.node().label());
  }
}

void Execution::perform(Frame& frame) {
  const Step& step = *frame.step;
  const Node& node = step.node();
  frame.operation = &step.operation;
  frame.outputs.resize(node.outputs.size());
  gather_inputs(frame, Side::either);
  step.operation.describe_outputs(Inputs(frame.inputs), frame.outputs);
  // A plan has counted on a copy.
  const bool is_idle = frame.slots.empty() &&
                       changes_nothing(step.operation, Inputs(frame.inputs), frame.outputs[0]);
  if (device_ != nullptr && !is_idle) {
    place_step(frame);
  }

  if (observer_ != nullptr) {
    observer_->before(node, Inputs(frame.inputs),
                      step.tail ? &values_[node.fusion.residual] : nullptr);
  }
  if (is_idle) {
    frame.outputs[0] = view_as(*frame.inputs[0], frame.outputs[0].shape());
  } else {
    compute(frame);
  }
  if (observer_ != nullptr) {
    if (frame.operation->is_on_device()) {
      device_->wait();
    }
    observer_->after(node, frame.outputs);
  }

  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.has_output(index)) {
      values_.set(node.outputs[index], std::move(frame.outputs[index]));
    }
  }
  frame.outputs.clear();
  for (const ValueId id : step.released) {
    values_.release(id);
  }
}

void Execution::gather_inputs(Frame& frame, Side side) {
  const std::vector<ValueId>& ids = frame.step->node().inputs;
  frame.inputs.resize(ids.size());
  for (size_t index = 0; index < ids.size(); ++index) {
    const unsigned flags = frame.operation->schema().input_flags(index);
    const Side wanted = (flags & is::shape_only) != 0 ? Side::either : side;
    frame.inputs[index] =
        ids[index] == no_value
            ? nullptr
            : &values_.on((flags & is::shape_source) != 0 ? Side::host : wanted, ids[index]);
  }
  values_.await_downloads();
}

// Views and control flow take their inputs where they lie.
void Execution::place_step(Frame& frame) {
  const Step& step = *frame.step;
  if (step.suits_the_host(Inputs(frame.inputs), frame.outputs)) {
    frame.operation = step.host_twin.get();
    gather_inputs(frame, Side::host);
  } else if (const auto& engine = step.node().engine; engine && !engine->works_anywhere) {
    gather_inputs(frame, step.operation.is_on_device() ? Side::device : Side::host);
  }
}

void Execution::compute(Frame& frame) {
  const Step& step = *frame.step;
  const Operation& operation = *frame.operation;
  const Inputs inputs(frame.inputs);
  const Fusion& fusion = step.node().fusion;
  const Side side = operation.is_on_device() ? Side::device : Side::host;
  const TensorFactory& memory = operation.is_on_device() ? device_->memory() : host_memory_;
  Tensor& result = frame.outputs[0];

  Epilogue epilogue;
  if (fusion.bias != no_value) {
    epilogue.bias = &values_.on(side, fusion.bias);
  }
  if (step.tail && values_[fusion.residual].shape() != result.shape()) {
    operation.run(*this, inputs, frame.outputs, epilogue, memory);
    frame.outputs = run(*step.tail, std::move(frame.outputs));
    return;
  }
  if (step.tail) {
    epilogue.residual = &values_.on(side, fusion.residual);
    values_.await_downloads();
  }
  epilogue.activation = fusion.activation;
  if (const Tensor* input =
          &operation == &step.operation ? reusable_input(step, values_, result) : nullptr) {
    result = *input;
  }
  const auto bytes_of = [&](const Slot& slot) {
    return std::span(elements<std::byte>(*frame.arena) + slot.offset, slot.bytes);
  };
  for (size_t index = 0; index + 1 < frame.slots.size(); ++index) {
    Tensor& output = frame.outputs[index];
    if (const Slot& slot = frame.slots[index]; slot.bytes > 0) {
      TARE_CHECK_AS(internal, slot.bytes == output.byte_count() && &operation == &step.operation,
                    "the step does not go as it was planned");
      output = Tensor(output.type(), output.shape(), bytes_of(slot).data(), {},
                      frame.arena->device(), output.layout());
    }
  }
  operation.run(*this, inputs, frame.outputs, epilogue, memory,
                frame.slots.empty() ? std::span<std::byte>() : bytes_of(frame.slots.back()));
}

}  // namespace tare::internal
