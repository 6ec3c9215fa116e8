#include "core/graph/node_builder.h"

#include <algorithm>

#include "core/graph/list_constant.h"

namespace tare::internal {

ValueId NodeBuilder::add(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  return add_node(std::move(op), std::move(inputs), std::move(attributes), 1).outputs[0];
}

Node& NodeBuilder::add_node(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                            size_t outputs) {
  Node& added = nodes_.emplace_back(part(std::move(op), std::move(inputs), std::move(attributes)));
  while (added.outputs.size() < outputs) {
    added.outputs.push_back(new_value(added.op));
  }
  return added;
}

Node NodeBuilder::part(std::string op, std::vector<ValueId> inputs, Attributes attributes) const {
  return {.name = node_.name,
          .op = std::move(op),
          .opset = opset_,
          .inputs = std::move(inputs),
          .attributes = std::move(attributes),
          .part_of = node_.part_of.empty() ? node_.op : node_.part_of};
}

void NodeBuilder::give(size_t output, ValueId value) {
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

ValueId NodeBuilder::new_value(std::string_view role) {
  const auto output =
      std::ranges::find_if(node_.outputs, [](ValueId id) { return id != no_value; });
  const std::string& stem =
      output != node_.outputs.end() ? model_.values[*output].name : node_.name;
  return model_.add_value({.name = fmt::format("{}:{}{}", stem, role, values_made_++)});
}

ValueId NodeBuilder::add_constant(ConstantPointer constant) {
  const ValueId id = new_value("constant");
  model_.values[id].type = constant->type;
  model_.values[id].constant = std::move(constant);
  return id;
}

ValueId NodeBuilder::scalar(double value, DataType type) {
  const auto load = [value, type](const TensorFactory& memory) {
    Tensor tensor = memory.make(type, {});
    AllTypes::visit(type, [&]<typename T>() { *elements<T>(tensor) = convert<T>(value); });
    return tensor;
  };
  return add_constant(std::make_shared<const Constant>(Constant{type, {}, load}));
}

ValueId NodeBuilder::integer(int64_t value) {
  return add_constant(list_constant(Integers{value}, {}));
}

ValueId NodeBuilder::integers(const Integers& values) {
  return add_constant(list_constant(values, {std::ssize(values)}));
}

ValueId NodeBuilder::floats(const Floats& values) {
  return add_constant(list_constant(values, {std::ssize(values)}));
}

ValueId NodeBuilder::cast(ValueId value, DataType type) {
  return add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

}  // namespace tare::internal
