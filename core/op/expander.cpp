#include "core/op/expander.h"

#include <algorithm>

#include "core/graph/list_constant.h"
#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

ValueId Expander::add(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  return add_node(std::move(op), std::move(inputs), std::move(attributes), 1).outputs[0];
}

Node& Expander::add_node(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                         size_t outputs) {
  Node& added = nodes_.emplace_back(part(std::move(op), std::move(inputs), std::move(attributes)));
  while (added.outputs.size() < outputs) {
    added.outputs.push_back(new_value(added.op));
  }
  return added;
}

Node Expander::part(std::string op, std::vector<ValueId> inputs, Attributes attributes) const {
  return {.name = node_.name,
          .op = std::move(op),
          .opset = newest_opset,
          .inputs = std::move(inputs),
          .attributes = std::move(attributes),
          .part_of = node_.part_of.empty() ? node_.op : node_.part_of};
}

void Expander::give(size_t output, ValueId value) {
  if (!node_.has_output(output)) {
    return;
  }
  const auto makes_it = [&](const Node& part) {
    return std::ranges::count(part.outputs, value) > 0;
  };
  if (std::ranges::none_of(nodes_, makes_it)) {
    add_node("Identity", {value}, {}, 0).outputs = {node_.outputs[output]};
    return;
  }
  for (Node& part : nodes_) {
    std::ranges::replace(part.inputs, value, node_.outputs[output]);
    std::ranges::replace(part.outputs, value, node_.outputs[output]);
  }
}

ValueId Expander::new_value(std::string_view role) {
  const auto output =
      std::ranges::find_if(node_.outputs, [](ValueId id) { return id != no_value; });
  const std::string& stem =
      output != node_.outputs.end() ? model_.values[*output].name : node_.name;
  return model_.add_value({.name = fmt::format("{}:{}{}", stem, role, values_made_++)});
}

ValueId Expander::add_constant(ConstantPointer constant) {
  const ValueId id = new_value("constant");
  model_.values[id].type = constant->type;
  model_.values[id].constant = std::move(constant);
  return id;
}

ValueId Expander::scalar(double value, DataType type) {
  const auto load = [value, type](const TensorFactory& memory) {
    Tensor tensor = memory.make(type, {});
    AllTypes::visit(type, [&]<typename T>() { *elements<T>(tensor) = convert<T>(value); });
    return tensor;
  };
  return add_constant(std::make_shared<const Constant>(Constant{type, {}, load}));
}

ValueId Expander::integer(int64_t value) {
  return add_constant(list_constant(Integers{value}, {}));
}

ValueId Expander::integers(const Integers& values) {
  return add_constant(list_constant(values, {std::ssize(values)}));
}

ValueId Expander::floats(const Floats& values) {
  return add_constant(list_constant(values, {std::ssize(values)}));
}

ValueId Expander::cast(ValueId value, DataType type) {
  return add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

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
