#include "core/runtime/execution.h"

#include <algorithm>

namespace tare::internal {
namespace {

/// A result up to this size is worth a download, if a shape is going to need one anyway.
constexpr int64_t most_elements_of_a_shape = 16;

/// Names a step's work for a GPU profiler.
class NamedRange {
 public:
  NamedRange(DeviceQueue* device, const Node& node) : device_(device) {
    if (device_ != nullptr) {
      device_->running_node = &node;
      device_->stream().begin_range(node.name.c_str());
    }
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;

  ~NamedRange() {
    if (device_ != nullptr) {
      device_->stream().end_range();
    }
  }

 private:
  DeviceQueue* device_;
};

/// An input that dies with the step, and whose memory can hold `output`; or null.
const Tensor* reusable_input(const Step& step, const RunValues& values, const Tensor& output) {
  for (const ValueId id : step.reusable) {
    // A second owner is a view of the same bytes; no owner means that they are the caller's.
    const Tensor& input = values[id];
    if (input.owner().use_count() == 1 && input.type() == output.type() &&
        input.layout() == output.layout() && input.shape() == output.shape() &&
        is_on_host(input) != step.operation.is_on_device()) {
      return &input;
    }
  }
  return nullptr;
}

}  // namespace

Execution::Execution(RunValues& values, const TensorFactory& host_memory, ThreadPool& threads,
                     DeviceQueue* device, Observer* observer)
    : values_(values),
      host_memory_(host_memory),
      threads_(threads),
      device_(device),
      observer_(observer) {}

std::vector<Tensor> Execution::run(const Schedule& schedule, std::vector<Tensor> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    values_.set(schedule.graph->inputs[index], std::move(inputs[index]));
  }
  Frame& frame = depth_ < frames_.size() ? frames_[depth_] : frames_.emplace_back();
  ++depth_;
  for (const Step& step : schedule.steps) {
    try {
      run_step(step, frame);
    } catch (const LateError&) {
      throw;
    } catch (...) {
      rethrow_within(step.node().label());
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
  return run(frames_[depth_ - 1].step->bodies[body], std::move(inputs));
}

void Execution::run_step(const Step& step, Frame& frame) {
  const Node& node = step.node();
  const NamedRange range(device_, node);
  frame.step = &step;
  frame.operation = &step.operation;
  frame.outputs.resize(node.outputs.size());
  gather_inputs(frame, Side::either);
  if (device_ != nullptr) {
    place_step(frame);
  }

  if (observer_ != nullptr) {
    observer_->before(node, Inputs(frame.inputs));
  }
  compute(frame);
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
  if (step.host_twin && suits_the_host(frame)) {
    frame.operation = step.host_twin.get();
    gather_inputs(frame, Side::host);
  } else if (const auto& engine = step.node().engine; engine && !engine->works_anywhere) {
    gather_inputs(frame, step.operation.is_on_device() ? Side::device : Side::host);
  }
}

/// Shape arithmetic does: small tensors that are on the host already, or bound for it.
bool Execution::suits_the_host(Frame& frame) {
  bool is_there_already = true;
  for (size_t index = 0; index < frame.inputs.size(); ++index) {
    const Tensor* input = frame.inputs[index];
    if (input != nullptr && (frame.operation->schema().input_flags(index) & is::shape_only) == 0) {
      if (input->element_count() > small_elements) {
        return false;
      }
      is_there_already = is_there_already && is_on_host(*input);
    }
  }
  if (!is_there_already && !frame.step->decides_shape) {
    return false;
  }
  frame.operation->describe_outputs(Inputs(frame.inputs), frame.outputs);
  return std::ranges::max(frame.outputs, {}, &Tensor::element_count).element_count() <=
         (is_there_already ? small_elements : most_elements_of_a_shape);
}

void Execution::compute(Frame& frame) {
  const Step& step = *frame.step;
  const Operation& operation = *frame.operation;
  const Inputs inputs(frame.inputs);
  const Fusion& fusion = step.node().fusion;
  const Side side = operation.is_on_device() ? Side::device : Side::host;
  const TensorFactory& memory = operation.is_on_device() ? device_->memory() : host_memory_;
  operation.describe_outputs(inputs, frame.outputs);
  Tensor& result = frame.outputs[0];

  Epilogue epilogue;
  if (fusion.bias != no_value) {
    epilogue.bias = elements<float>(values_.on(side, fusion.bias));
  }
  if (step.tail && values_[fusion.residual].shape() != result.shape()) {
    operation.run(*this, inputs, frame.outputs, epilogue, memory);
    frame.outputs = run(*step.tail, std::move(frame.outputs));
    return;
  }
  if (step.tail) {
    epilogue.residual = elements<float>(values_.on(side, fusion.residual));
    values_.await_downloads();
  }
  epilogue.activation = fusion.activation;
  if (const Tensor* input =
          &operation == &step.operation ? reusable_input(step, values_, result) : nullptr) {
    result = *input;
  }
  operation.run(*this, inputs, frame.outputs, epilogue, memory);
}

}  // namespace tare::internal
