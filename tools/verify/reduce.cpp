#include "tools/verify/reduce.h"

#include <set>

namespace tare::internal {
namespace {

Port port_for(const std::string& name, const Tensor& tensor) {
  Port port{name, tensor.type(), std::vector<Dimension>()};
  for (const int64_t size : tensor.shape()) {
    port.shape->push_back({size});
  }
  return port;
}

}  // namespace

std::optional<ReducedCase> cut_out(const Model& model, const std::map<ValueId, Tensor>& inputs,
                                   const std::map<ValueId, Tensor>& outputs) {
  ReducedCase reduced{{.values = model.values, .opset = model.opset}};
  Model& small = reduced.model;
  std::set<ValueId> needed;
  for (const auto& [id, tensor] : outputs) {
    needed.insert(id);
    small.graph.outputs.push_back(id);
    small.outputs.push_back(port_for(model.values[id].name, tensor));
    reduced.outputs.push_back({model.values[id].name, tensor});
  }
  for (const auto& [id, tensor] : inputs) {
    small.values[id].type = tensor.type();
    small.graph.inputs.push_back(id);
    small.defaults.emplace_back();
    small.inputs.push_back(port_for(model.values[id].name, tensor));
    reduced.inputs.push_back({model.values[id].name, tensor});
  }

  // The importer numbers values as it meets them, so a node's inputs come before its outputs.
  std::map<ValueId, const Node*> producers;
  for_each_node(model.graph, [&](const Node& node) {
    for (const ValueId id : node.outputs) {
      producers[id] = &node;
    }
  });
  std::set<const Node*> taken;
  while (!needed.empty()) {
    const ValueId id = needed.extract(std::prev(needed.end())).value();
    if (id == no_value || inputs.contains(id) || model.constant(id)) {
      continue;
    }
    if (!producers.contains(id) || !producers[id]->bodies.empty()) {
      return std::nullopt;
    }
    if (const Node* node = producers[id]; taken.insert(node).second) {
      small.graph.nodes.insert(small.graph.nodes.begin(), *node);
      needed.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  // A Caffe2 operator may have become a node of another opset than its model's.
  if (small.graph.nodes.size() == 1 && small.graph.nodes[0].op.find('.') == std::string::npos) {
    small.opset = small.graph.nodes[0].opset;
  }
  return reduced;
}

}  // namespace tare::internal
