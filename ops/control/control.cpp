// What If and Loop mean.
#include <algorithm>

#include "core/op/schema.h"

namespace tare::internal {
namespace {

void expect_type(const Value& value, DataType type) {
  TARE_CHECK_MODEL(value.type == type, "expected '{}' to be {}, but it is {}", value.name,
                   name_of(type), name_of(value.type));
}

void if_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
  const Graph& chosen = node.bodies[node.body_index("then_branch")];
  const Graph& other = node.bodies[node.body_index("else_branch")];
  for (const Graph& branch : node.bodies) {
    TARE_CHECK_MODEL(branch.inputs.empty() && branch.outputs.size() == node.outputs.size(),
                     "expected {} to have no inputs and {} outputs, but it has {} and {}",
                     branch.role, node.outputs.size(), branch.inputs.size(), branch.outputs.size());
    check_body(branch);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const DataType type = model.values[chosen.outputs[index]].type;
    expect_type(model.values[other.outputs[index]], type);
    model.values[node.outputs[index]].type = type;
  }
}

// The node takes (trips, condition, carried...) and gives (carried..., scanned...). Its body takes
// (trip, condition, carried...) and gives (condition, carried..., scanned...).
void loop_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
  const Graph& body = node.bodies[node.body_index("body")];
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  TARE_CHECK_MODEL(
      body.inputs.size() == 2 + carried && body.outputs.size() == 1 + node.outputs.size() &&
          node.outputs.size() >= carried,
      "it carries {} values and has {} outputs, but its body has {} inputs and {} outputs", carried,
      node.outputs.size(), body.inputs.size(), body.outputs.size());
  TARE_CHECK_MODEL(node.input(0) != no_value || node.input(1) != no_value,
                   "it has neither a trip count nor a condition, so it would never end");
  model.values[body.inputs[0]].type = DataType::int64;
  model.values[body.inputs[1]].type = DataType::boolean;
  for (size_t index = 2; index < body.inputs.size(); ++index) {
    TARE_CHECK_MODEL(node.inputs[index] != no_value, "a carried value is left out");
    model.values[body.inputs[index]].type = model.values[node.inputs[index]].type;
  }
  check_body(body);
  for (size_t index = 0; index < body.outputs.size(); ++index) {
    const Value& result = model.values[body.outputs[index]];
    if (index <= carried) {
      expect_type(result, model.values[body.inputs[index + 1]].type);
    }
    if (index > 0) {
      model.values[node.outputs[index - 1]].type = result.type;
    }
  }
}

TARE_OP(If)
    .input("cond", is::boolean | is::shape_source)
    .repeated_outputs()
    .bodies(2)
    .types(if_types);

TARE_OP(Loop)
    .input("M", is::sizes | is::optional)
    .input("cond", is::boolean | is::shape_source | is::optional)
    .input("v_initial", is::any_type | is::optional | is::repeated)
    .repeated_outputs()
    .bodies(1)
    .types(loop_types);

}  // namespace
}  // namespace tare::internal
