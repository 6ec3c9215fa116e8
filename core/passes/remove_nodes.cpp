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

/// Stops carrying the values that the body hands on as they came, and notes their originals.
/// TensorFlow's loops carry their weights so, and they could not be packed or folded.
bool stop_carrying_invariants(Node& loop, std::vector<ValueId>& original) {
  Graph& body = loop.bodies[0];
  const size_t before = body.inputs.size();
  for (auto index = static_cast<int64_t>(before) - 3; index >= 0; --index) {
    // A Loop has at least one output.
    if (body.outputs[1 + index] != body.inputs[2 + index] || loop.outputs.size() == 1) {
      continue;
    }
    original[body.inputs[2 + index]] = loop.inputs[2 + index];
    if (loop.has_output(index)) {
      original[loop.outputs[index]] = loop.inputs[2 + index];
    }
    loop.inputs.erase(loop.inputs.begin() + 2 + index);
    loop.outputs.erase(loop.outputs.begin() + index);
    body.inputs.erase(body.inputs.begin() + 2 + index);
    body.outputs.erase(body.outputs.begin() + 1 + index);
    if (1 + index < std::ssize(body.declared_shapes)) {
      body.declared_shapes.erase(body.declared_shapes.begin() + 1 + index);
    }
  }
  return body.inputs.size() < before;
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
  // A body's own identities go after its Loop has been looked at, and may hide an invariant.
  for (bool is_first = true, has_changed = true; has_changed; is_first = false) {
    has_changed = false;
    for_each_graph(model.graph, [&](Graph& graph) {
      for (Node& node : graph.nodes) {
        redirect(node.inputs);
        if (is_identity(model, node)) {
          original[node.outputs[0]] = node.inputs[0];
        } else if (node.is("Loop")) {
          has_changed |= stop_carrying_invariants(node, original) || is_first;
        }
      }
      std::erase_if(graph.nodes, [&](const Node& node) { return is_identity(model, node); });
      redirect(graph.outputs);
    });
  }
}

void remove_dead_code(Model& model) {
  std::vector<bool> live(model.values.size());
  mark_live(model.graph, live);
}

}  // namespace tare::internal
