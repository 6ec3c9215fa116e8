// The view behind the argument `broadcast` of Caffe2's arithmetic, which is older than NumPy's rule
// there: the second operand is laid against some axes of the first, whose shape the result has.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

Shape broadcast_operand_shape(const Node& node, Inputs inputs) {
  Shape shape = inputs[0].shape();
  if (shape.element_count() == 1) {
    return {};
  }
  const Shape& first = inputs[1].shape();
  const int64_t asked = node.required("axis");
  const int spare = first.rank() - shape.rank();
  const int64_t start = asked == -1 ? spare : asked;
  const auto expect = [&](bool fits) {
    TARE_CHECK(fits, "cannot broadcast {} to {} with axis {}", inputs[0].shape().to_string(),
               first.to_string(), asked);
  };
  expect(start >= 0 && start <= spare);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    expect(shape[axis] == 1 || shape[axis] == first[static_cast<int>(start) + axis]);
  }
  while (start + shape.rank() < first.rank()) {
    shape.push_back(1);
  }
  return shape;
}

TARE_SCHEMA = helper_view("org.pytorch._caffe2.BroadcastOperand", broadcast_operand_shape)
                  .input("first", only_for_its_shape)
                  .attributes<int64_t>({"axis"});

}  // namespace
}  // namespace tare::internal
