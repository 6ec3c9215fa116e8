// Finds the values that a shape or a branch is computed from, so that they can stay on the host.
#include <algorithm>

#include "core/op/schema.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

void mark_graph(Model& model, const Graph& graph) {
  const auto is_marked = [&](ValueId id) {
    return id != no_value && model.values[id].decides_shape;
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const Graph& body : node->bodies) {
      if (node->op == "Loop") {
        model.values[body.outputs[0]].decides_shape = true;
      }
      mark_graph(model, body);
    }
    const Schema& schema = schema_of(*node);
    const bool passes_on = schema.shape_rule && std::ranges::any_of(node->outputs, is_marked);
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      const unsigned flags = schema.input_flags(index);
      if (node->inputs[index] != no_value &&
          ((flags & is::shape_source) != 0 || (passes_on && (flags & is::shape_only) == 0))) {
        model.values[node->inputs[index]].decides_shape = true;
      }
    }
  }
}

}  // namespace

void mark_shape_sources(Model& model) { mark_graph(model, model.graph); }

}  // namespace tare::internal
