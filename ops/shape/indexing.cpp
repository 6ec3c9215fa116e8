// What the operators mean that read or write at indices: the Gathers, the Scatters and NonZero.
#include <algorithm>

#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

int axis_of(const Node& node, const Shape& data) {
  return resolve_axis(node.attribute<int64_t>("axis", 0), data.rank());
}

Shape gather_shape(const Node& node, Inputs inputs) {
  const Shape& data = inputs[0].shape();
  const int axis = axis_of(node, data);
  return concatenate(concatenate(sub_shape(data, 0, axis), inputs[1].shape()),
                     sub_shape(data, axis + 1, data.rank()));
}

/// The only position of an axis of size 1. The index is no shape source, so it may be unknown.
bool gathers_everything(const Node& /*node*/, Inputs inputs) {
  const Tensor& indices = inputs[1];
  return indices.element_count() == 1 && indices.device() == Device() && has_values(indices) &&
         scalar_as<int64_t>(indices) == 0;
}

void check_element_indices(const Node& node, const Shape& data, const Shape& indices) {
  const int own_axis = axis_of(node, data);
  bool fits = indices.rank() == data.rank();
  for (int axis = 0; fits && axis < data.rank(); ++axis) {
    fits = axis == own_axis || indices[axis] <= data[axis];
  }
  TARE_CHECK(fits, "indices of shape {} do not fit data of shape {}", indices.to_string(),
             data.to_string());
}

Shape gather_elements_shape(const Node& node, Inputs inputs) {
  check_element_indices(node, inputs[0].shape(), inputs[1].shape());
  return inputs[1].shape();
}

void expect_updates(const Tensor& updates, const Shape& shape) {
  TARE_CHECK(updates.shape() == shape, "expected updates of shape {}, but got {}",
             shape.to_string(), updates.shape().to_string());
}

Shape scatter_elements_shape(const Node& node, Inputs inputs) {
  const Shape indices = inputs.has(3)
                            ? broadcast_shapes(inputs[1].shape(), Shape(read_integers(inputs[3])))
                            : inputs[1].shape();
  check_element_indices(node, inputs[0].shape(), indices);
  expect_updates(inputs[2], indices);
  return inputs[0].shape();
}

Shape gather_nd_shape(const Node& node, Inputs inputs) {
  const Shape& data = inputs[0].shape();
  const Shape& indices = inputs[1].shape();
  const auto batch_axes = node.attribute<int64_t>("batch_dims", 0);
  const int last = indices.rank() - 1;
  TARE_CHECK(batch_axes >= 0 && batch_axes <= last && batch_axes + indices[last] <= data.rank() &&
                 std::equal(data.begin(), data.begin() + batch_axes, indices.begin()),
             "indices of shape {} do not fit data of shape {}, with {} batch axes",
             indices.to_string(), data.to_string(), batch_axes);
  return concatenate(sub_shape(indices, 0, last),
                     sub_shape(data, static_cast<int>(batch_axes + indices[last]), data.rank()));
}

Shape scatter_nd_shape(const Node& node, Inputs inputs) {
  expect_updates(inputs[2], gather_nd_shape(node, inputs));
  return inputs[0].shape();
}

SchemaBuilder indexed(std::string op) {
  return SchemaBuilder(std::move(op)).input("data").input("indices", is::index);
}

SchemaBuilder scatter(std::string op) {
  return indexed(std::move(op)).since(11).input("updates").attributes<std::string>({"reduction"});
}

TARE_SCHEMA = indexed("Gather")
                  .attributes<int64_t>({"axis"})
                  .shape(gather_shape)
                  .no_op_if(gathers_everything);
TARE_SCHEMA =
    indexed("GatherElements").since(11).attributes<int64_t>({"axis"}).shape(gather_elements_shape);
TARE_SCHEMA =
    indexed("GatherND").since(11).attributes<int64_t>({"batch_dims"}).shape(gather_nd_shape);
TARE_SCHEMA =
    scatter("ScatterElements").attributes<int64_t>({"axis"}).shape(scatter_elements_shape);
TARE_SCHEMA = scatter("ScatterND").shape(scatter_nd_shape);

// ScatterElements on Expand(indices, shape), without making the expanded indices.
TARE_SCHEMA = scatter("tare.ScatterExpanded")
                  .input("shape", is::sizes)
                  .attributes<int64_t>({"axis"})
                  .shape(scatter_elements_shape);

void all_are_nonzero(const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
  outputs[0] = {inputs[0].shape().rank(), inputs[0].element_count()};
}

TARE_OP(NonZero).since(9).input("X").outputs({DataType::int64}).at_most(all_are_nonzero);

}  // namespace
}  // namespace tare::internal
