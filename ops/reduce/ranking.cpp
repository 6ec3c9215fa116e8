// What TopK, ArgMax and ArgMin mean.
#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

Shape top_k_shape(const Node& node, Inputs inputs) {
  Shape shape = inputs[0].shape();
  const int axis = resolve_axis(node.attribute<int64_t>("axis", -1), shape.rank());
  const auto count = scalar_as<int64_t>(inputs[1]);
  TARE_CHECK(count >= 0 && count <= shape[axis], "cannot take the top {} along axis {} of {}",
             count, axis, shape.to_string());
  shape[axis] = count;
  return shape;
}

Shape arg_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const int axis = resolve_axis(node.attribute<int64_t>("axis", 0), input.rank());
  TARE_CHECK(input[axis] > 0, "axis {} of {} is empty", axis, input.to_string());
  Shape shape = sub_shape(input, 0, axis);
  if (node.flag("keepdims", true)) {
    shape.push_back(1);
  }
  return concatenate(shape, sub_shape(input, axis + 1, input.rank()));
}

SchemaBuilder arg(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("data")
      .outputs({DataType::int64})
      .attributes<int64_t>({"axis", "keepdims", "select_last_index"})
      .shape(arg_shape);
}

TARE_OP(TopK)
    .since(10)
    .input("X")
    .input("K", is::sizes)
    .outputs({DataType::undefined, DataType::int64}, 2)
    .attributes<int64_t>({"axis", "largest", "sorted"})
    .shape(top_k_shape);
TARE_SCHEMA = arg("ArgMax");
TARE_SCHEMA = arg("ArgMin");

}  // namespace
}  // namespace tare::internal
