// The operators that give a tensor another shape and leave its bytes where they are.
#include <algorithm>

#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"
#include "ops/shape/integer_list.h"

namespace tare::internal {
namespace {

Shape reshape_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const Shape asked(read_integers(inputs[1]));
  const bool zero_copies = !node.flag("allowzero");
  const auto expect = [&](bool fits) {
    TARE_CHECK(fits, "cannot reshape {} to {}", input.to_string(), asked.to_string());
  };
  Shape shape = asked;
  int free_axis = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && zero_copies) {
      expect(axis < input.rank());
      shape[axis] = input[axis];
    } else if (shape[axis] < 0) {
      expect(shape[axis] == -1 && free_axis < 0);
      free_axis = axis;
      shape[axis] = 1;
    }
  }
  if (free_axis >= 0) {
    // Where both sides are empty the free size is open. Exports of detectors meet this when they
    // find nothing, and mean the size that the other axes would leave.
    const auto product_without_zeros = [](Shape sizes) {
      for (int axis = 0; axis < sizes.rank(); ++axis) {
        sizes[axis] = std::max<int64_t>(sizes[axis], 1);
      }
      return sizes.element_count();
    };
    shape[free_axis] = shape.element_count() > 0
                           ? input.element_count() / shape.element_count()
                           : product_without_zeros(input) / product_without_zeros(shape);
  }
  expect(shape.element_count() == input.element_count());
  return shape;
}

Shape flatten_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const auto asked = node.attribute<int64_t>("axis", 1);
  const int axis = asked == input.rank() ? input.rank() : resolve_axis(asked, input.rank());
  return {count_between(input, 0, axis), count_between(input, axis, input.rank())};
}

Shape squeeze_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const AxisSet axes = resolve_axes(integer_list(node, "axes", inputs, 1), input.rank());
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    TARE_CHECK(!axes[axis] || input[axis] == 1, "cannot squeeze axis {} of {}", axis,
               input.to_string());
    if (axes.any() ? !axes[axis] : input[axis] != 1) {
      shape.push_back(input[axis]);
    }
  }
  return shape;
}

Shape unsqueeze_shape(const Node& node, Inputs inputs) {
  const Integers list = integer_list(node, "axes", inputs, 1);
  const int rank = inputs[0].shape().rank() + static_cast<int>(list.size());
  const AxisSet axes = resolve_axes(list, rank);
  Shape shape;
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    shape.push_back(axes[axis] ? 1 : inputs[0].shape()[next++]);
  }
  return shape;
}

void identity_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  const Value& input = model.values[node.inputs[0]];
  model.values[node.outputs[0]].type = input.type;
  model.values[node.outputs[0]].container = input.container;
}

SchemaBuilder view(std::string op, Shape (*rule)(const Node&, Inputs)) {
  return SchemaBuilder(std::move(op)).input("data").shape(rule).view();
}

TARE_OP(Identity)
    .input("input", is::any_container)
    .types(identity_type)
    .shape(same_as_input)
    .view();
TARE_SCHEMA = view("Reshape", reshape_shape)
                  .since(5)
                  .input("shape", is::sizes)
                  .attributes<int64_t>({"allowzero"});
TARE_SCHEMA = view("Flatten", flatten_shape).attributes<int64_t>({"axis"});
TARE_SCHEMA = view("Squeeze", squeeze_shape).attributes<Integers>({"axes"});
TARE_SCHEMA = view("Squeeze", squeeze_shape).since(13).input("axes", is::sizes | is::optional);
TARE_SCHEMA = view("Unsqueeze", unsqueeze_shape).attributes<Integers>({"axes"});
TARE_SCHEMA = view("Unsqueeze", unsqueeze_shape).since(13).input("axes", is::sizes);

}  // namespace
}  // namespace tare::internal
