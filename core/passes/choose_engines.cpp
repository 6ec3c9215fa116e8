// Gives each node its engine.
#include <algorithm>
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/device/device_traits.h"
#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/passes/shape_arithmetic.h"

namespace tare::internal {

namespace {

void check_engine_names(const std::vector<std::string>& wanted) {
  std::set<std::string> names;
  for (const Schema* schema : wanted.empty() ? std::vector<const Schema*>() : all_schemas()) {
    for (const auto& engine : engines_for(schema->op)) {
      names.insert(engine->name);
    }
  }
  for (const std::string& name : wanted) {
    TARE_CHECK(names.contains(name), "no engine is named '{}'; there are: {}", name, join(names));
  }
}

/// Finds the constants that a device's engines would pack.
class PackedWeights {
 public:
  PackedWeights(const Model& model, DeviceKind device) : model_(model), device_(device) {}

  /// `no_value` if the node has none.
  ValueId first_of(const Node& node) {
    const auto [inputs, is_new] = inputs_by_op_.try_emplace(node.op);
    if (is_new) {
      for (const auto& engine : engines_for(node.op, device_)) {
        inputs->second.insert(engine->packed_inputs.begin(), engine->packed_inputs.end());
      }
    }
    for (const size_t input : inputs->second) {
      if (model_.constant(node.input(input))) {
        return node.input(input);
      }
    }
    return no_value;
  }

 private:
  const Model& model_;
  DeviceKind device_;
  std::map<std::string, std::set<size_t>> inputs_by_op_;
};

}  // namespace

void mark_overrides(Model& model, const PassOptions& options) {
  std::map<std::string, bool> is_contested;
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      const auto [contested, is_new] = is_contested.try_emplace(node.op);
      if (is_new) {
        contested->second = has_external_engine(node.op);
      }
      try {
        node.is_overridden =
            contested->second &&
            select_engine({model, node}, options.device, options.preferred_engines)->is_external;
      } catch (...) {
        rethrow_within(node.label());
      }
    }
  });
}

void choose_engines(Model& model, const ExpectedShapes& shapes, const PassOptions& options) {
  check_engine_names(options.preferred_engines);
  const auto own_shape = [&](const Node& node) {
    return node.input(0) == no_value ? std::nullopt : shapes[node.input(0)];
  };
  const auto size = [](const std::optional<Shape>& shape) {
    return shape ? shape->element_count() : -1;
  };
  const auto is_lean_weight = [&](ValueId id) { return options.lean.weights.contains(id); };

  // Nodes that share a weight all go by the largest of their inputs, so it is packed only one way.
  PackedWeights packed(model, options.device);
  std::map<std::pair<std::string, ValueId>, std::optional<Shape>> largest;
  for_each_node(model.graph, [&](const Node& node) {
    if (const ValueId weight = packed.first_of(node); weight != no_value) {
      std::optional<Shape>& shape = largest[{node.op, weight}];
      shape = size(own_shape(node)) > size(shape) ? own_shape(node) : shape;
    }
  });

  const std::set<const Node*> on_the_host =
      is_delegate({options.device}) ? find_shape_arithmetic(model) : std::set<const Node*>();
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (node.engine || schema_of(node).is_view) {
        continue;
      }
      node.lean = options.lean.everywhere || std::ranges::any_of(node.inputs, is_lean_weight);
      const auto shared = largest.find({node.op, packed.first_of(node)});
      try {
        node.engine =
            select_engine({model, node, shared != largest.end() ? shared->second : own_shape(node)},
                          on_the_host.contains(&node) ? DeviceKind::cpu : options.device,
                          options.preferred_engines);
      } catch (...) {
        rethrow_within(node.label());
      }
    }
  });
}

}  // namespace tare::internal
