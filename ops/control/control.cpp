// What If and Loop mean.
#include <algorithm>

#include "core/graph/containers.h"
#include "core/op/schema.h"

namespace tare::internal {
namespace {

void expect_like(const Value& value, const Value& like) {
  TARE_CHECK_MODEL(value.type == like.type, "expected '{}' to be {}, but it is {}", value.name,
                   name_of(like.type), name_of(value.type));
  TARE_CHECK_MODEL(value.container.is_sequence == like.container.is_sequence,
                   "expected '{}' to be {}, but it is {}", value.name, describe(like.container),
                   describe(value.container));
}

/// For a value that is the one or the other.
void type_as_either(Value& value, const Value& one, const Value& other) {
  value.type = one.type;
  value.container = {one.container.is_sequence,
                     one.container.is_optional || other.container.is_optional};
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
    const Value& one = model.values[chosen.outputs[index]];
    const Value& rival = model.values[other.outputs[index]];
    expect_like(rival, one);
    type_as_either(model.values[node.outputs[index]], one, rival);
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
    // The body may declare as optional what starts as a plain value.
    Value& argument = model.values[body.inputs[index]];
    type_as_either(argument, model.values[node.inputs[index]], argument);
  }
  check_body(body);
  for (size_t index = 0; index < body.outputs.size(); ++index) {
    const Value& result = model.values[body.outputs[index]];
    if (index <= carried) {
      const Value& argument = model.values[body.inputs[index + 1]];
      expect_like(result, argument);
      TARE_CHECK_MODEL(!result.container.is_optional || argument.container.is_optional,
                       "'{}' is optional, and '{}' is not", result.name, argument.name);
    }
    if (index > 0) {
      type_as_either(model.values[node.outputs[index - 1]], result,
                     index <= carried ? model.values[node.inputs[index + 1]] : result);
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
    .input("v_initial", is::any_type | is::any_container | is::optional | is::repeated)
    .repeated_outputs()
    .bodies(1)
    .types(loop_types);

}  // namespace
}  // namespace tare::internal
