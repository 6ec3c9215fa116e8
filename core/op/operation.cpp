#include "core/op/operation.h"

#include <algorithm>

#include "core/tensor/axes.h"

namespace tare::internal {

Operation::Operation(const Model& model, const Node& node, const Engine* engine)
    : node_(&node),
      schema_(&schema_of(node)),
      is_on_device_(engine != nullptr && engine->device != DeviceKind::cpu) {
  for (const ValueId id : node.outputs) {
    outputs_.push_back(id == no_value ? Output()
                                      : Output{model.values[id].type, model.values[id].layout});
  }
  if (engine != nullptr) {
    kernel_ = engine->create(node);
  }
}

void Operation::prepare(Preparation& preparation) {
  if (kernel_) {
    kernel_->prepare(preparation);
  }
}

void Operation::describe_outputs(Inputs inputs, std::span<Tensor> outputs) const {
  apply(schema_->shape_rule, inputs, outputs);
}

void Operation::bound_outputs(Inputs inputs, std::span<Tensor> outputs) const {
  apply(schema_->bound_rule, inputs, outputs);
}

void Operation::apply(const ShapeRule& rule, Inputs inputs, std::span<Tensor> outputs) const {
  // Nearly every node has one output, and this is on the path of every step.
  Shape only;
  std::vector<Shape> several(outputs.size() > 1 ? outputs.size() : 0);
  const std::span<Shape> shapes = several.empty() ? std::span(&only, 1) : several;
  if (rule) {
    rule(*node_, inputs, shapes);
  } else {
    std::ranges::fill(shapes, Shape{0});
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto [type, layout] = outputs_[index];
    if (type != DataType::undefined) {
      outputs[index] = Tensor(type, shapes[index], nullptr, {}, {},
                              layout_at_rank(layout, shapes[index].rank()));
    }
  }
}

bool Operation::has_work(std::span<const Tensor> outputs) const {
  const auto is_empty = [](const Tensor& tensor) { return tensor.element_count() == 0; };
  return kernel_ != nullptr && !(schema_->shape_rule && std::ranges::all_of(outputs, is_empty));
}

}  // namespace tare::internal
