#include "core/graph/graph_editor.h"

#include <utility>

namespace tare::internal {

GraphEditor::GraphEditor(Graph& graph) : graph_(graph) {
  for (Node& node : graph.nodes) {
    count_uses(node, 1);
    for (const ValueId id : node.outputs) {
      producers_[id] = &node;
    }
  }
  producers_.erase(no_value);
  for (const ValueId id : graph.outputs) {
    ++use_counts_[id];
  }
}

GraphEditor::~GraphEditor() {
  std::erase_if(graph_.nodes, [](const Node& node) { return node.op.empty(); });
}

Node* GraphEditor::producer(ValueId value, std::string_view op) const {
  const auto found = producers_.find(value);
  return found != producers_.end() && (op.empty() || found->second->is(op)) ? found->second
                                                                            : nullptr;
}

Node* GraphEditor::sole_producer(ValueId value, std::string_view op) const {
  return use_count(value) == 1 ? producer(value, op) : nullptr;
}

int GraphEditor::use_count(ValueId value) const {
  const auto found = use_counts_.find(value);
  return found == use_counts_.end() ? 0 : found->second;
}

void GraphEditor::replace(Node& last, Node merged) {
  merged.absorb(last);
  merged.outputs = last.outputs;
  rewire(last, std::move(merged));
}

void GraphEditor::rewire(Node& place, Node node) {
  count_uses(place, -1);
  place = std::move(node);
  count_uses(place, 1);
}

void GraphEditor::count_uses(const Node& node, int change) {
  for_each_use(node, [&](ValueId id) { use_counts_[id] += change; });
}

Node GraphEditor::remove(Node& node) {
  for (const ValueId id : node.outputs) {
    producers_.erase(id);
  }
  count_uses(node, -1);
  return std::exchange(node, Node());
}

}  // namespace tare::internal
