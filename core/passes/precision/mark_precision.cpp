// Gives each node the 16-bit type that its data may take: the session's, or else the file's.
#include <algorithm>

#include "core/passes/passes.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

/// float32 unless the node has been widened, or is a Cast from or to 16 bits.
DataType precision_in_the_file(const Model& model, const Node& node) {
  if (node.op == "Cast") {
    const DataType from = model.values[node.inputs[0]].type;
    const DataType to = model.values[node.outputs[0]].type;
    if (is_half(from) || is_half(to)) {
      return is_half(to) ? to : from;
    }
  }
  const DataType declared =
      node.has_output(0) ? model.values[node.outputs[0]].widened_from : DataType::undefined;
  return is_half(declared) ? declared : DataType::float32;
}

}  // namespace

void check_precision(const Model& model, const Precision& precision) {
  TARE_CHECK(precision.type == DataType::float32 || is_half(precision.type),
             "the precision must be float32, float16 or bfloat16");
  std::set<std::string> unknown = precision.exact_nodes;
  if (!unknown.empty()) {
    for_each_node(model.graph, [&](const Node& node) { unknown.erase(node.name); });
  }
  TARE_CHECK(unknown.empty(), "the model has no node '{}' to keep in float32", *unknown.begin());
}

void mark_precision(Model& model, const Precision& precision) {
  if (!is_half(precision.type) && !precision.follows_the_file) {
    return;
  }
  const auto is_kept = [&](const std::string& name) {
    return precision.exact_nodes.contains(name);
  };
  for_each_graph(model.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (!is_kept(node.name) && std::ranges::none_of(node.absorbed, is_kept)) {
        node.precision =
            is_half(precision.type) ? precision.type : precision_in_the_file(model, node);
      }
    }
  });
}

}  // namespace tare::internal
