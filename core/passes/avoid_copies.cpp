// The passes that keep a large tensor from being made, or from being made again at every trip.
#include <map>

#include "core/graph/loop_attributes.h"
#include "core/op/engine.h"
#include "core/op/expander.h"
#include "core/passes/check.h"
#include "core/passes/passes.h"
#include "core/passes/pattern.h"

namespace tare::internal {
namespace {

void mark_if_counted(const Model& model, Node& loop, const TensorFactory& memory) {
  const Graph& body = loop.bodies[0];
  const bool never_stops = loop.input(1) == no_value || body.outputs[0] == body.inputs[1] ||
                           constant_scalar(model, body.outputs[0], memory) == 1.0;
  if (loop.input(0) != no_value && never_stops) {
    loop.attributes[loop_attribute::runs_every_trip] = int64_t{1};
  }
}

void take_out_concats(Node& loop) {
  Graph& body = loop.bodies[0];
  GraphEditor editor(body);
  Integers appended;
  for (size_t index = 0; index + 2 < body.inputs.size(); ++index) {
    const ValueId carried = body.inputs[2 + index];
    const ValueId result = body.outputs[1 + index];
    Node* concat = editor.sole_producer(result, "Concat");
    if (concat != nullptr && concat->inputs.size() == 2 && concat->inputs[0] == carried &&
        concat->attribute<int64_t>("axis", 1) == 0 && editor.use_count(carried) == 1) {
      // The part takes the Concat's place as an Identity, so the editor's counts stay true.
      Node part = *concat;
      part.op = "Identity";
      part.inputs = {concat->inputs[1]};
      part.attributes.clear();
      editor.rewire(*concat, std::move(part));
      appended.push_back(static_cast<int64_t>(index));
    }
  }
  loop.attributes[loop_attribute::appended] = appended;
}

}  // namespace

void measure_before_transposes(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    std::map<ValueId, Node> transposes;
    std::vector<Node> nodes;
    nodes.reserve(graph.nodes.size());
    for (Node& node : graph.nodes) {
      if (node.is("Transpose") && !node.integers("perm").empty()) {
        transposes.emplace(node.outputs[0], node);
      }
      if (!node.is("Shape") || !node.attributes.empty() || !transposes.contains(node.inputs[0])) {
        nodes.push_back(std::move(node));
        continue;
      }
      const Node& transpose = transposes.at(node.inputs[0]);
      Expander e(model, node);
      e.give(0, e.add("Gather", {e.add("Shape", {transpose.inputs[0]}),
                                 e.integers(transpose.attribute<Integers>("perm", {}))}));
      for (Node& part : std::move(e).take_nodes()) {
        check_node(model, part);
        nodes.push_back(std::move(part));
      }
    }
    graph.nodes = std::move(nodes);
  });
}

void skip_expanded_indices(Model& model) {
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    for (Node& node : graph.nodes) {
      const Node* expand =
          node.is("ScatterElements") ? editor.producer(node.inputs[1], "Expand") : nullptr;
      if (expand == nullptr) {
        continue;
      }
      Node scatter = node;
      scatter.op = "tare.ScatterExpanded";
      scatter.inputs[1] = expand->inputs[0];
      scatter.inputs.push_back(expand->inputs[1]);
      scatter.absorb(*expand);
      if (find_plain_engine(model, scatter)) {
        editor.rewire(node, std::move(scatter));
      }
    }
  });
}

void append_in_loops(Model& model, const TensorFactory& memory) {
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (node.is("Loop")) {
        mark_if_counted(model, node, memory);
        take_out_concats(node);
      }
    }
  });
}

}  // namespace tare::internal
