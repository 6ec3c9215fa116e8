#include "core/graph/graph_editor.h"

#include <algorithm>
#include <utility>

namespace tare::internal {

GraphEditor::GraphEditor(Graph& graph) : graph_(graph), links_(2 * graph.nodes.size()) {
  for (Node& node : graph.nodes) {
    count_uses(node, 1);
    for (const ValueId id : node.outputs) {
      links_[id].producer = &node;
    }
  }
  links_.erase(no_value);
  for (const ValueId id : graph.outputs) {
    ++links_[id].use_count;
  }
}

GraphEditor::~GraphEditor() {
  if (has_gaps_) {
    std::erase_if(graph_.nodes, [](const Node& node) { return node.op.empty(); });
  }
}

GraphEditor::Links GraphEditor::links_of(ValueId value) const {
  const auto found = links_.find(value);
  return found == links_.end() ? Links() : found->second;
}

Node* GraphEditor::producer(ValueId value, std::string_view op) const {
  Node* node = links_of(value).producer;
  return node != nullptr && (op.empty() || node->is(op)) ? node : nullptr;
}

Node* GraphEditor::sole_producer(ValueId value, std::string_view op) const {
  return use_count(value) == 1 ? producer(value, op) : nullptr;
}

int GraphEditor::use_count(ValueId value) const { return links_of(value).use_count; }

std::vector<const Node*> GraphEditor::readers(ValueId value) const {
  std::vector<const Node*> found;
  for (const Node& node : graph_.nodes) {
    if (std::ranges::count(node.inputs, value) > 0) {
      found.push_back(&node);
    }
  }
  return found;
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
  for_each_use(node, [&](ValueId id) { links_[id].use_count += change; });
}

Node GraphEditor::remove(Node& node) {
  for (const ValueId id : node.outputs) {
    links_[id].producer = nullptr;
  }
  count_uses(node, -1);
  has_gaps_ = true;
  return std::exchange(node, Node());
}

}  // namespace tare::internal
