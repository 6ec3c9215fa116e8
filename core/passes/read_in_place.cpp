// The passes that let a product on the CPU read its operands where they lie, and spare their
// copies.
#include <algorithm>
#include <map>

#include "core/graph/graph_editor.h"
#include "core/op/engine.h"
#include "core/op/expander.h"
#include "core/passes/check.h"
#include "core/passes/passes.h"
#include "core/passes/tuned_convolutions.h"

namespace tare::internal {
namespace {

/// Empty unless the node is a Transpose that lists each of its axes once, from 0.
Integers order_of(const Node* transpose) {
  const Integers order =
      transpose != nullptr ? transpose->attribute<Integers>("perm", {}) : Integers();
  const auto is_listed_once = [&](int64_t axis) {
    return axis >= 0 && axis < std::ssize(order) && std::ranges::count(order, axis) == 1;
  };
  return std::ranges::all_of(order, is_listed_once) ? order : Integers();
}

/// The axis that a Gather drops by picking one position, counted from 0, or -1.
int64_t picked_axis(const Model& model, const Node& node, int64_t rank) {
  const ConstantPointer index = node.is("Gather") ? model.constant(node.inputs[1]) : nullptr;
  const int64_t axis = index ? node.attribute<int64_t>("axis", 0) : 0;
  return index && index->shape.rank() == 0 && axis >= -rank && axis < rank ? (axis + rank) % rank
                                                                           : -1;
}

}  // namespace

void pick_before_transposes(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    std::map<const Node*, Node> transposes;
    {
      const GraphEditor editor(graph);
      for (const Node& node : graph.nodes) {
        const Node* transpose =
            node.is("Gather") ? editor.producer(node.inputs[0], "Transpose") : nullptr;
        const int64_t rank = std::ssize(order_of(transpose));
        if (rank > 2 && picked_axis(model, node, rank) >= 0) {
          transposes.emplace(&node, *transpose);
        }
      }
    }
    std::vector<Node> nodes;
    nodes.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      const auto found = transposes.find(&node);
      if (found == transposes.end()) {
        nodes.push_back(std::move(node));
        continue;
      }
      Integers order = order_of(&found->second);
      const int64_t dropped = order[picked_axis(model, node, std::ssize(order))];
      std::erase(order, dropped);
      std::ranges::transform(order, order.begin(),
                             [&](int64_t axis) { return axis > dropped ? axis - 1 : axis; });
      Expander e(model, node);
      const ValueId picked =
          e.add("Gather", {found->second.inputs[0], node.inputs[1]}, {{"axis", dropped}});
      e.give(0, e.add("Transpose", {picked}, {{"perm", order}}));
      for (Node& part : std::move(e).take_nodes()) {
        check_node(model, part);
        nodes.push_back(std::move(part));
      }
    }
    graph.nodes = std::move(nodes);
  });
}

void read_transposes_in_place(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    for (Node& node : graph.nodes) {
      if (!node.is("MatMul") || (node.engine->accepts & fused::chain) == 0 ||
          is_half(node.precision) || model.constant(node.inputs[1])) {
        continue;
      }
      Node merged = node;
      for (const auto& [input, key] : {std::pair(0, "a_perm"), std::pair(1, "b_perm")}) {
        Node* transpose = editor.sole_producer(node.inputs[input], "Transpose");
        // Threads share a batch by its matrices, so one matrix alone is better transposed first.
        if (const Integers order = order_of(transpose); order.size() > 2) {
          merged.op = "tare.StridedMatMul";
          merged.attributes[key] = order;
          merged.inputs[input] = transpose->inputs[0];
          merged.absorb(editor.remove(*transpose));
        }
      }
      if (merged.op != node.op) {
        merged.engine = select_engine({model, merged}, DeviceKind::cpu);
        editor.rewire(node, std::move(merged));
      }
    }
  });
}

void read_concats_in_place(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    for (Node& node : graph.nodes) {
      Node* concat =
          is_pointwise(model, &node) ? editor.sole_producer(node.inputs[0], "Concat") : nullptr;
      if (concat == nullptr || (concat->required("axis") != 1 && concat->required("axis") != -3) ||
          is_half(concat->precision)) {
        continue;
      }
      Node merged = node;
      merged.op = "tare.ConvOfParts";
      merged.attributes.clear();
      merged.inputs = {node.inputs[1], node.input(2)};
      merged.inputs.insert(merged.inputs.end(), concat->inputs.begin(), concat->inputs.end());
      merged.absorb(editor.remove(*concat));
      merged.engine = select_engine({model, merged}, DeviceKind::cpu);
      editor.rewire(node, std::move(merged));
    }
  });
}

}  // namespace tare::internal
