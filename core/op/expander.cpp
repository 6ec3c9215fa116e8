#include "core/op/expander.h"

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

Expander::Expander(Model& model, const Node& node) : NodeBuilder(model, node, newest_opset) {}

ValueId Expander::size_along(ValueId value, int64_t axis) {
  return add("Gather", {add("Shape", {value}), integer(axis)});
}

ValueId Expander::count_to(ValueId limit) { return add("Range", {integer(0), limit, integer(1)}); }

ValueId Expander::shaped_like(ValueId value, ValueId like) {
  return add("Reshape", {value, add("Shape", {like})}, {{"allowzero", 1}});
}

ValueId Expander::along_axis(ValueId values, ValueId like, int64_t axis) {
  return add("tare.AlongAxis", {values, like}, {{"axis", axis}});
}

ValueId Expander::require(ValueId value, ValueId condition, std::string message) {
  return add("tare.Require", {value, condition}, {{"message", std::move(message)}});
}

ValueId Expander::lengths_up_to(ValueId lengths, ValueId most) {
  const ValueId wide = cast(lengths, DataType::int64);
  return require(wide, add("Equal", {wide, add("Clip", {wide, integer(0), most})}),
                 "a sequence's length is negative, or more than the input has");
}

SchemaBuilder helper_view(std::string op, Shape (*rule)(const Node& node, Inputs inputs)) {
  return SchemaBuilder(std::move(op)).input("data").shape(rule).view();
}

}  // namespace tare::internal
