#include "core/runtime/execution.h"

namespace tare::internal {

Execution::Execution(const std::vector<Tensor>& constants, const TensorFactory& memory,
                     ThreadPool& threads, Observer* observer)
    : constants_(constants),
      memory_(memory),
      threads_(threads),
      observer_(observer),
      values_(constants.size()) {}

std::vector<Tensor> Execution::run(const Schedule& schedule, std::vector<Tensor> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    values_[schedule.graph->inputs[index]] = std::move(inputs[index]);
  }
  Frame& frame = depth_ < frames_.size() ? frames_[depth_] : frames_.emplace_back();
  ++depth_;
  for (const Step& step : schedule.steps) {
    try {
      run_step(step, frame);
    } catch (...) {
      rethrow_within(step.node().label());
    }
  }
  --depth_;

  std::vector<Tensor> outputs;
  outputs.reserve(schedule.graph->outputs.size());
  for (const ValueId id : schedule.graph->outputs) {
    outputs.push_back(value(id));
  }
  for (const ValueId id : schedule.leftovers) {
    values_[id] = {};
  }
  return outputs;
}

std::vector<Tensor> Execution::run_body(size_t body, std::vector<Tensor> inputs) {
  return run(frames_[depth_ - 1].step->bodies[body], std::move(inputs));
}

void Execution::run_step(const Step& step, Frame& frame) {
  const Node& node = step.node();
  frame.step = &step;
  frame.inputs.clear();
  for (const ValueId id : node.inputs) {
    frame.inputs.push_back(id == no_value ? nullptr : &value(id));
  }
  frame.outputs.resize(node.outputs.size());

  if (observer_ != nullptr) {
    observer_->before(node, Inputs(frame.inputs));
  }
  compute(step, frame);
  if (observer_ != nullptr) {
    observer_->after(node, frame.outputs);
  }

  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.has_output(index)) {
      values_[node.outputs[index]] = std::move(frame.outputs[index]);
    }
  }
  frame.outputs.clear();
  for (const ValueId id : step.released) {
    values_[id] = {};
  }
}

void Execution::compute(const Step& step, Frame& frame) {
  const Inputs inputs(frame.inputs);
  const Fusion& fusion = step.node().fusion;
  step.operation.describe_outputs(inputs, frame.outputs);
  Tensor& result = frame.outputs[0];

  Epilogue epilogue;
  if (fusion.bias != no_value) {
    epilogue.bias = elements<float>(value(fusion.bias));
  }
  if (step.tail && value(fusion.residual).shape() != result.shape()) {
    step.operation.run(*this, inputs, frame.outputs, epilogue, memory_);
    frame.outputs = run(*step.tail, std::move(frame.outputs));
    return;
  }
  if (step.tail) {
    epilogue.residual = elements<float>(value(fusion.residual));
  }
  epilogue.activation = fusion.activation;
  reuse_an_input(step, result);
  step.operation.run(*this, inputs, frame.outputs, epilogue, memory_);
}

void Execution::reuse_an_input(const Step& step, Tensor& output) const {
  for (const ValueId id : step.reusable) {
    // A second owner is a view of the same bytes; no owner means that they are the caller's.
    const Tensor& input = values_[id];
    if (input.owner().use_count() == 1 && input.type() == output.type() &&
        input.layout() == output.layout() && input.shape() == output.shape()) {
      output = input;
      return;
    }
  }
}

}  // namespace tare::internal
