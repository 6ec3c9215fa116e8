// Gives each node its engine.
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/op/engine.h"
#include "core/passes/passes.h"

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

  // Nodes that share a weight all go by the largest of their inputs, so it is packed only one way.
  std::map<std::pair<std::string, ValueId>, std::optional<Shape>> largest;
  for_each_node(model.graph, [&](const Node& node) {
    if (model.constant(node.input(1))) {
      std::optional<Shape>& shape = largest[{node.op, node.input(1)}];
      shape = size(own_shape(node)) > size(shape) ? own_shape(node) : shape;
    }
  });

  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (schema_of(node).is_view) {
        continue;
      }
      node.lean = options.leanness.everywhere || options.leanness.weights.contains(node.input(1));
      const auto shared = largest.find({node.op, node.input(1)});
      try {
        node.engine =
            select_engine({model, node, shared != largest.end() ? shared->second : own_shape(node)},
                          options.device, options.preferred_engines);
      } catch (...) {
        rethrow_within(node.label());
      }
    }
  });
}

}  // namespace tare::internal
