// Scan, as a Loop whose body begins by gathering its slices.
#include <limits>

#include "core/op/expander.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

constexpr int64_t farthest = std::numeric_limits<int64_t>::max();

/// One for each scanned value; zeros if the attribute is absent.
Integers list_of(const Node& node, std::string_view key, size_t count) {
  Integers values = node.attribute(key, Integers(count));
  TARE_CHECK_MODEL(values.size() == count, "expected {} values in {}", count, key);
  return values;
}

ValueId in_direction(Expander& e, ValueId value, int64_t axis, int64_t direction) {
  TARE_CHECK_MODEL(direction == 0 || direction == 1, "a direction is {}; expected 0 or 1",
                   direction);
  return direction == 0 ? value
                        : e.add("Slice", {value, e.integers({-1}), e.integers({-farthest}),
                                          e.integers({axis}), e.integers({-1})});
}

ValueId with_first_axis_at(Expander& e, ValueId value, int64_t axis) {
  if (axis == 0) {
    return value;
  }
  const ValueId apart = e.add("tare.FirstAxisApart", {value}, {{"axis", axis}});
  const ValueId moved = e.add("Transpose", {apart}, {{"perm", Integers{1, 0, 2}}});
  return e.add("tare.FirstAxisMoved", {moved, value}, {{"axis", axis}});
}

/// The first axis, those that it is to pass, and the rest.
Shape first_axis_apart(const Node& node, Inputs inputs) {
  const Shape& shape = inputs[0].shape();
  const int end = resolve_axis(node.required("axis"), shape.rank()) + 1;
  return {shape[0], count_between(shape, 1, end), count_between(shape, end, shape.rank())};
}

Shape first_axis_moved(const Node& node, Inputs inputs) {
  const Shape& shape = inputs[1].shape();
  const int end = resolve_axis(node.required("axis"), shape.rank()) + 1;
  return concatenate(concatenate(sub_shape(shape, 1, end), {shape[0]}),
                     sub_shape(shape, end, shape.rank()));
}

/// The Loop checks that each state keeps its type.
void scan_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
  const Graph& body = node.bodies[node.body_index("body")];
  const auto scanned = static_cast<size_t>(node.required("num_scan_inputs"));
  TARE_CHECK_MODEL(scanned >= 1 && scanned <= node.inputs.size() &&
                       body.inputs.size() == node.inputs.size() &&
                       body.outputs.size() == node.outputs.size() &&
                       node.inputs.size() - scanned <= node.outputs.size(),
                   "it scans {} of {} inputs and has {} outputs, but its body has {} and {}",
                   node.required("num_scan_inputs"), node.inputs.size(), node.outputs.size(),
                   body.inputs.size(), body.outputs.size());
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    model.values[body.inputs[index]].type = model.values[node.inputs[index]].type;
  }
  check_body(body);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    model.values[node.outputs[index]].type = model.values[body.outputs[index]].type;
  }
}

void expand_scan(Expander& e) {
  const Node& node = e.node();
  Graph body = node.bodies[node.body_index("body")];
  const auto scanned = static_cast<size_t>(node.required("num_scan_inputs"));
  const size_t states = node.inputs.size() - scanned;
  const Integers axes = list_of(node, "scan_input_axes", scanned);
  const Integers directions = list_of(node, "scan_input_directions", scanned);
  const ValueId trips = e.size_along(e.input(states), axes[0]);
  const ValueId trip = e.new_value("trip");
  const ValueId condition = e.new_value("condition");

  for (size_t index = 0; index < scanned; ++index) {
    const ValueId whole = e.input(states + index);
    const ValueId fits = e.add("Equal", {e.size_along(whole, axes[index]), trips});
    const ValueId source = in_direction(e, e.require(whole, fits, "its inputs differ in length"),
                                        axes[index], directions[index]);
    body.nodes.insert(body.nodes.begin(),
                      e.part("Gather", {source, trip}, {{"axis", axes[index]}}));
    body.nodes.front().outputs = {body.inputs[states + index]};
  }
  body.inputs.resize(states);
  body.inputs.insert(body.inputs.begin(), {trip, condition});
  body.outputs.insert(body.outputs.begin(), condition);
  body.declared_shapes.insert(body.declared_shapes.begin(), Shape());

  std::vector<ValueId> arguments{trips, no_value};
  arguments.insert(arguments.end(), node.inputs.begin(),
                   node.inputs.begin() + static_cast<int64_t>(states));
  Node& loop = e.add_node("Loop", arguments, {}, node.outputs.size());
  loop.bodies.push_back(std::move(body));
  std::vector<ValueId> results = loop.outputs;

  const Integers output_axes = list_of(node, "scan_output_axes", results.size() - states);
  const Integers output_directions = list_of(node, "scan_output_directions", output_axes.size());
  for (size_t index = 0; index < output_axes.size(); ++index) {
    ValueId& result = results[states + index];
    result = with_first_axis_at(e, in_direction(e, result, 0, output_directions[index]),
                                output_axes[index]);
  }
  for (size_t index = 0; index < results.size(); ++index) {
    e.give(index, results[index]);
  }
}

TARE_SCHEMA = helper_view("tare.FirstAxisApart", first_axis_apart).attributes<int64_t>({"axis"});
TARE_SCHEMA = helper_view("tare.FirstAxisMoved", first_axis_moved)
                  .input("original", only_for_its_shape)
                  .attributes<int64_t>({"axis"});
TARE_OP(Scan)
    .since(9)
    .input("initial_state_and_scan_inputs", is::any_type | is::repeated)
    .repeated_outputs()
    .bodies(1)
    .attributes<int64_t>({"num_scan_inputs"})
    .attributes<Integers>({"scan_input_axes", "scan_input_directions", "scan_output_axes",
                           "scan_output_directions"})
    .types(scan_types)
    .expands(expand_scan)
    .keeps_halves();

}  // namespace
}  // namespace tare::internal
