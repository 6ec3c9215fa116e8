// The views behind Expander::along_axis and Expander::require.
#include <algorithm>

#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

Shape along_axis_shape(const Node& node, Inputs inputs) {
  const Shape& like = inputs[1].shape();
  const int axis = resolve_axis(node.required("axis"), like.rank());
  const int64_t length = node.flag("any_length") ? inputs[0].element_count() : like[axis];
  TARE_CHECK(inputs[0].shape() == Shape{length},
             "expected one value for each position on axis {} of {}, but got the shape {}", axis,
             like.to_string(), inputs[0].shape().to_string());
  Shape shape{length};
  while (axis + shape.rank() < like.rank()) {
    shape.push_back(1);
  }
  return shape;
}

Shape required_shape(const Node& node, Inputs inputs) {
  TARE_CHECK(std::ranges::count(inputs[1].values<bool>(), false) == 0, "{}",
             node.attribute<std::string>("message", ""));
  return inputs[0].shape();
}

TARE_SCHEMA = helper_view("tare.AlongAxis", along_axis_shape)
                  .input("like", only_for_its_shape)
                  .attributes<int64_t>({"any_length", "axis"});
TARE_SCHEMA = helper_view("tare.Require", required_shape)
                  .input("condition", is::boolean | is::shape_source)
                  .attributes<std::string>({"message"});

}  // namespace
}  // namespace tare::internal
