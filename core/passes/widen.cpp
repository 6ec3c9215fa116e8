#include "core/passes/widen.h"

#include <algorithm>

#include "core/op/engine.h"
#include "core/op/expander.h"
#include "core/passes/precision/policy.h"

namespace tare::internal {

bool computes_with_halves(const Model& model, const Node& node, const Schema& schema) {
  if (schema.is_view || schema.keeps_halves || schema.is_external ||
      std::ranges::none_of(node.inputs, [&](ValueId id) { return is_half(model, id); })) {
    return false;
  }
  const auto moves_any_type = [&](const auto& engine) {
    return !engine->is_external && engine->types.empty() &&
           !(engine->refusal && engine->refusal({model, node}));
  };
  return schema.expansion != nullptr ||
         std::ranges::none_of(engines_for(node.op, DeviceKind::cpu), moves_any_type);
}

bool Widener::passes_on_results(const Node& node) const {
  const auto is_result = [&](ValueId id) { return unrounded_.contains(id); };
  const auto needs_a_cast = [&](ValueId id) {
    return is_half(model_, id) && !is_result(id) && !model_.constant(id);
  };
  return std::ranges::any_of(node.inputs, is_result) &&
         std::ranges::none_of(node.inputs, needs_a_cast) && !has_external_engine(node.op) &&
         (node.op == "Shape" ||
          (node.op != "Cast" && precision::kind_of(node) == precision::Kind::activation));
}

ValueId Widener::add_value_for(ValueId id, std::string_view role) {
  return model_.add_value({.name = fmt::format("{}:{}", model_.values[id].name, role)});
}

std::vector<Node> Widener::widen(const Node& node) {
  // A comparison sees rounded values, since its other side may have been stored in 16 bits.
  const bool compares =
      node.has_output(0) && model_.values[node.outputs[0]].type == DataType::boolean;
  const auto cast = [&](ValueId from, ValueId to, DataType type) {
    Node part = Expander(model_, node).part("Cast", {from}, {{"to", static_cast<int64_t>(type)}});
    part.outputs = {to};
    return part;
  };
  std::vector<Node> nodes;
  Node wide = node;
  for (ValueId& input : wide.inputs) {
    if (unrounded_.contains(input) && !compares) {
      input = unrounded_[input];
    } else if (is_half(model_, input)) {
      if (!widened_.contains(input)) {
        widened_[input] = add_value_for(input, "float32");
        nodes.push_back(cast(input, widened_[input], DataType::float32));
      }
      input = widened_[input];
    }
  }
  std::vector<Node> roundings;
  for (ValueId& output : wide.outputs) {
    if (is_half(model_, output)) {
      const ValueId result = unrounded_[output] = add_value_for(output, "unrounded");
      model_.values[result].widened_from = model_.values[output].type;
      roundings.push_back(cast(result, output, model_.values[output].type));
      output = result;
    }
  }
  nodes.push_back(std::move(wide));
  nodes.insert(nodes.end(), roundings.begin(), roundings.end());
  return nodes;
}

}  // namespace tare::internal
