// Finds the nodes that may share a launch. Which of them do depends on shapes, so lowering decides.
#include <algorithm>

#include "core/op/chain.h"
#include "core/op/engine.h"
#include "core/passes/passes.h"

namespace tare::internal {

void mark_chains(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      const ChainEngine* chains = node.engine ? node.engine->chains : nullptr;
      const auto has_a_chained_type = [&](ValueId id) {
        return id == no_value || std::ranges::count(chains->types, model.values[id].type) > 0;
      };
      node.may_chain = chains != nullptr && std::ranges::all_of(node.inputs, has_a_chained_type) &&
                       std::ranges::all_of(node.outputs, has_a_chained_type);
    }
  });
}

}  // namespace tare::internal
