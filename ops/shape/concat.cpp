// What Concat and Split mean.
#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/op/schema.h"
#include "ops/shape/concat.h"
#include "ops/shape/integer_list.h"

namespace tare::internal {

Shape joined_shape(const Shape& first, const Shape& second, int axis) {
  Shape joined = first;
  if (second.rank() == first.rank()) {
    joined[axis] = second[axis];
  }
  TARE_CHECK(joined == second, "cannot join {} and {} along axis {}", first.to_string(),
             second.to_string(), axis);
  joined[axis] = checked_add(first[axis], second[axis]);
  return joined;
}

namespace {

Shape concat_shape(const Node& node, Inputs inputs) {
  Shape shape = inputs[0].shape();
  const int axis = resolve_axis(node.required("axis"), shape.rank());
  for (size_t index = 1; index < inputs.size(); ++index) {
    shape = joined_shape(shape, inputs[index].shape(), axis);
  }
  return shape;
}

std::optional<Reach> concat_reach(const Node& node, Inputs inputs, const Shape& output, int axis) {
  return axis != resolve_axis(node.required("axis"), output.rank()) &&
                 inputs[0].layout() != Layout::tokens_first
             ? reach_elementwise(node, inputs, output, axis)
             : std::nullopt;
}

void split_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const Shape& input = inputs[0].shape();
  const int axis = resolve_axis(node.attribute<int64_t>("axis", 0), input.rank());
  const int64_t parts = std::ssize(outputs);
  TARE_CHECK_MODEL(node.attribute("num_outputs", parts) == parts,
                   "num_outputs is {}, but it has {} outputs", node.required("num_outputs"), parts);
  const Integers sizes = integer_list(node, "split", inputs, 1);
  TARE_CHECK(
      sizes.empty() ? node.opset >= 18 || input[axis] % parts == 0 : std::ssize(sizes) == parts,
      "cannot split axis {} of {} into {} parts", axis, input.to_string(), parts);
  int64_t left = input[axis];
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t size =
        sizes.empty() ? std::min(left, ceil_divide(input[axis], parts)) : sizes[part];
    TARE_CHECK(size >= 0 && size <= left && (part + 1 < parts || size == left),
               "the sizes of the parts do not add up to axis {} of {}", axis, input.to_string());
    outputs[part] = input;
    outputs[part][axis] = size;
    left -= size;
  }
}

SchemaBuilder split() {
  return SchemaBuilder("Split")
      .input("input")
      .repeated_outputs()
      .attributes<int64_t>({"axis"})
      .shapes(split_shapes);
}

TARE_OP(Concat)
    .since(4)
    .input("inputs", is::repeated)
    .attributes<int64_t>({"axis"})
    .shape(concat_shape)
    .reaches(concat_reach);
TARE_SCHEMA = split().since(2).attributes<Integers>({"split"});
TARE_SCHEMA =
    split().since(13).input("split", is::sizes | is::optional).attributes<int64_t>({"num_outputs"});

}  // namespace
}  // namespace tare::internal
