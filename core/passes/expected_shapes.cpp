// Follows the expected input shapes through a model. Only shape arithmetic is really computed.
#include <algorithm>

#include "core/passes/evaluator.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

/// Tensors up to this size may be part of a shape's computation.
constexpr int64_t most_followed_elements = 64;

std::optional<Shape> expected_shape_of(const Port& port, const PassOptions& options) {
  if (const auto given = options.expected_shapes.find(port.name);
      given != options.expected_shapes.end()) {
    return given->second;
  }
  return single_sample_shape(port);
}

class ShapeFollower {
 public:
  ShapeFollower(const Model& model, const TensorFactory& memory)
      : model_(model), memory_(memory), known_(model.values.size()) {}

  /// For each value: absent, a placeholder, or a small tensor with its elements.
  Tensor& operator[](ValueId id) { return known_[id]; }

  void follow(const Node& node) {
    const Schema& schema = schema_of(node);
    if (!schema.shape_rule) {
      return;
    }
    Evaluator::Tensors inputs(node.inputs.size());
    bool computable = true;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (node.inputs[index] == no_value) {
        continue;
      }
      inputs[index] = look_up(node.inputs[index]);
      const unsigned flags = schema.input_flags(index);
      if (!is_present(inputs[index]) ||
          ((flags & is::shape_source) != 0 && !has_values(inputs[index]))) {
        return;
      }
      computable = computable && ((flags & is::shape_only) != 0 || has_values(inputs[index]));
    }
    Evaluator evaluator(model_, node);
    Evaluator::Tensors outputs = evaluator.describe(inputs);
    if (computable && std::ranges::max(outputs, {}, &Tensor::element_count).element_count() <=
                          most_followed_elements) {
      outputs = evaluator.run(inputs, memory_);
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (node.has_output(index)) {
        known_[node.outputs[index]] = outputs[index];
      }
    }
  }

 private:
  const Tensor& look_up(ValueId id) {
    if (const ConstantPointer constant = model_.constant(id); constant && !is_present(known_[id])) {
      known_[id] = constant->shape.element_count() <= most_followed_elements
                       ? constant->load(memory_)
                       : placeholder(constant->type, constant->shape);
    }
    return known_[id];
  }

  const Model& model_;
  const TensorFactory& memory_;
  std::vector<Tensor> known_;
};

}  // namespace

ExpectedShapes infer_expected_shapes(const Model& model, const PassOptions& options) {
  ShapeFollower known(model, options.memory);
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    if (const std::optional<Shape> shape = expected_shape_of(model.inputs[index], options)) {
      known[model.graph.inputs[index]] = placeholder(model.inputs[index].type, *shape);
    }
  }
  for_each_node(model.graph, [&](const Node& node) {
    try {
      known.follow(node);
    } catch (const Error&) {
      return;  // The shapes stay unknown. They are only a guess, and a run would report the error.
    }
  });
  ExpectedShapes shapes(model.values.size());
  for (ValueId id = 0; id < std::ssize(shapes); ++id) {
    if (is_present(known[id])) {
      shapes[id] = known[id].shape();
    }
  }
  return shapes;
}

}  // namespace tare::internal
