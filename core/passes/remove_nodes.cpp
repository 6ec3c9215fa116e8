// The passes that only take nodes away: identities and dead code.
#include <algorithm>
#include <numeric>

#include "core/passes/passes.h"

namespace tare::internal {
namespace {

bool is_identity(const Model& model, const Node& node) {
  return node.is("Identity") || (node.is("Concat") && node.inputs.size() == 1) ||
         ((node.is("Cast") || node.is("CastLike")) &&
          model.values[node.inputs[0]].type == model.values[node.outputs[0]].type);
}

void mark_live(Graph& graph, std::vector<bool>& live) {
  const auto mark = [&](ValueId id) { live[id] = true; };
  const auto is_live = [&](ValueId id) { return id != no_value && live[id]; };
  std::ranges::for_each(graph.outputs, mark);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::any_of(node->outputs, is_live)) {
      for (Graph& body : node->bodies) {
        mark_live(body, live);
      }
      for_each_use(*node, mark);
    }
  }
  std::erase_if(graph.nodes,
                [&](const Node& node) { return std::ranges::none_of(node.outputs, is_live); });
}

}  // namespace

void remove_identities(Model& model) {
  std::vector<ValueId> original(model.values.size());
  std::iota(original.begin(), original.end(), 0);
  const auto redirect = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      id = id == no_value ? no_value : original[id];
    }
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      redirect(node.inputs);
      if (is_identity(model, node)) {
        original[node.outputs[0]] = node.inputs[0];
      }
    }
    std::erase_if(graph.nodes, [&](const Node& node) { return is_identity(model, node); });
    redirect(graph.outputs);
  });
}

void remove_dead_code(Model& model) {
  std::vector<bool> live(model.values.size());
  mark_live(model.graph, live);
}

}  // namespace tare::internal
