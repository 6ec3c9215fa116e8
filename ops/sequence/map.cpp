// SequenceMap, as a Loop that picks its body's inputs and appends its outputs.
#include "ops/sequence/container_schemas.h"

namespace tare::internal {
namespace {

void map_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
  const Graph& body = node.bodies[node.body_index("body")];
  TARE_CHECK_MODEL(
      body.inputs.size() == node.inputs.size() && body.outputs.size() == node.outputs.size(),
      "it has {} inputs and {} outputs, but its body has {} and {}", node.inputs.size(),
      node.outputs.size(), body.inputs.size(), body.outputs.size());
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    TARE_CHECK_MODEL(node.inputs[index] != no_value, "an input is left out");
    const Value& input = model.values[node.inputs[index]];
    TARE_CHECK_MODEL(input.container.is_sequence || !input.container.is_optional,
                     "expected '{}' to be a tensor or a sequence, but it is optional", input.name);
    model.values[body.inputs[index]].type = input.type;
  }
  check_body(body);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    Value& result = model.values[node.outputs[index]];
    result.type = model.values[body.outputs[index]].type;
    result.container = {.is_sequence = true};
  }
}

void expand_map(Expander& e) {
  const Node& node = e.node();
  const Graph& mapping = node.bodies[0];
  const ValueId trip = e.new_value("trip");
  const ValueId condition = e.new_value("condition");
  Graph body{.role = "body", .inputs = {trip, condition}, .outputs = {condition}};
  const auto add_to_body = [&](std::string op, std::vector<ValueId> inputs, ValueId output) {
    body.nodes.emplace_back(e.part(std::move(op), std::move(inputs), {})).outputs = {output};
  };

  const ValueId length = e.add("SequenceLength", {e.input(0)});
  ValueId trips = length;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (!e.value(e.input(index)).container.is_sequence) {
      add_to_body("Identity", {e.input(index)}, mapping.inputs[index]);
      continue;
    }
    add_to_body("SequenceAt", {e.input(index), trip}, mapping.inputs[index]);
    if (index > 0) {
      trips = e.require(trips, e.add("Equal", {length, e.add("SequenceLength", {e.input(index)})}),
                        "its sequences differ in length");
    }
  }
  body.nodes.insert(body.nodes.end(), mapping.nodes.begin(), mapping.nodes.end());

  std::vector<ValueId> arguments{trips, no_value};
  for (const ValueId mapped : mapping.outputs) {
    arguments.push_back(empty_container(e, e.value(mapped).type, {.is_sequence = true}));
    body.inputs.push_back(e.new_value("before"));
    body.outputs.push_back(e.new_value("after"));
    add_to_body("SequenceInsert", {body.inputs.back(), mapped}, body.outputs.back());
  }
  body.declared_shapes.resize(body.outputs.size());
  Node& loop = e.add_node("Loop", arguments, {}, node.outputs.size());
  loop.bodies.push_back(std::move(body));
  const std::vector<ValueId> results = loop.outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    e.give(index, results[index]);
  }
}

TARE_OP(SequenceMap)
    .since(17)
    .input("input_sequence", is::sequence)
    .input("additional_inputs", is::any_container | is::any_type | is::optional | is::repeated)
    .repeated_outputs()
    .bodies(1)
    .types(map_types)
    .expands(expand_map)
    .keeps_halves();

}  // namespace
}  // namespace tare::internal
