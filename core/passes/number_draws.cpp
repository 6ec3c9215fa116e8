// Gives each random node a stream of its own, by its place among the others.
#include "core/op/schema.h"
#include "core/passes/passes.h"

namespace tare::internal {

void number_draws(Model& model) {
  int64_t count = 0;
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (schema_of(node).is_random) {
        node.attributes["site"] = count++;
      }
    }
  });
}

}  // namespace tare::internal
