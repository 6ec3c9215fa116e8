// Merges Add and activations into the node before them. The merged node takes the place of the
// last, where all of its inputs exist.
#include <algorithm>

#include "core/graph/graph_editor.h"
#include "core/graph/small_weights.h"
#include "core/op/engine.h"
#include "core/passes/activation_of.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

class EpilogueFuser {
 public:
  EpilogueFuser(const Model& model, Graph& graph, const ExpectedShapes& shapes,
                const TensorFactory& memory)
      : model_(model), shapes_(shapes), memory_(memory), editor_(graph) {}

  void fuse_into_producer(Node& node) {
    if (!node.is("Add")) {
      fuse_activation(node);
      return;
    }
    // The later of two producers is the one whose result is still in cache.
    const size_t first =
        editor_.producer(node.inputs[0]) > editor_.producer(node.inputs[1]) ? 0 : 1;
    for (const size_t side : {first, 1 - first}) {
      if (fuse_bias(node, side) || fuse_residual(node, side)) {
        return;
      }
    }
  }

 private:
  /// The node that makes `value`, if `reader` can still be fused after it as that part.
  Node* host_for(const Node& reader, ValueId value, fused::Part part) const {
    Node* host = editor_.sole_producer(value);
    if (host == nullptr || !host->engine || (host->engine->accepts & part) == 0 ||
        host->precision != reader.precision ||
        std::ranges::count(IntegerTypes::values, model_.values[value].type) > 0) {
      return nullptr;
    }
    const Fusion& fusion = host->fusion;
    const bool in_order = fusion.activation.kind == Activation::Kind::none &&
                          (part == fused::activation || fusion.residual == no_value) &&
                          (part != fused::bias || fusion.bias == no_value);
    return in_order ? host : nullptr;
  }

  /// Of a product's result, if its constant matrix or its attributes tell.
  std::optional<Shape> row_shape(const Node& host) const {
    if (host.op == small_weights::product) {
      return Shape{host.required("columns")};
    }
    const ConstantPointer matrix = model_.constant(host.input(1));
    if (!matrix || matrix->shape.rank() != 2) {
      return std::nullopt;
    }
    return Shape{matrix->shape[host.attribute<int64_t>("transB", 0) != 0 ? 0 : 1]};
  }

  /// A bias is a constant row as long as those of the host's result.
  bool fuse_bias(Node& add, size_t side) {
    Node* host = host_for(add, add.inputs[side], fused::bias);
    const ConstantPointer bias = model_.constant(add.inputs[1 - side]);
    if (!bias || host == nullptr || bias->shape != row_shape(*host)) {
      return false;
    }
    Node merged = editor_.remove(*host);
    merged.fusion.bias = add.inputs[1 - side];
    editor_.replace(add, std::move(merged));
    return true;
  }

  bool fuse_residual(Node& add, size_t side) {
    const ValueId result = add.inputs[side];
    const ValueId residual = add.inputs[1 - side];
    Node* host = host_for(add, result, fused::residual);
    if (host == nullptr || model_.constant(residual) ||
        (shapes_[result] && shapes_[residual] && shapes_[result] != shapes_[residual])) {
      return false;
    }
    Node merged = editor_.remove(*host);
    merged.fusion.residual = residual;
    merged.fusion.tail = {.inputs = {result}, .outputs = add.outputs, .nodes = {add}};
    editor_.replace(add, std::move(merged));
    return true;
  }

  void fuse_activation(Node& node) {
    Node* host = host_for(node, node.input(0), fused::activation);
    const std::optional<Activation> activation =
        host != nullptr ? activation_of(model_, node, memory_) : std::nullopt;
    if (!activation) {
      return;
    }
    Node merged = editor_.remove(*host);
    merged.fusion.activation = *activation;
    if (merged.fusion.residual != no_value) {
      merged.fusion.tail.nodes.push_back(node);
      merged.fusion.tail.outputs = node.outputs;
    }
    editor_.replace(node, std::move(merged));
  }

  const Model& model_;
  const ExpectedShapes& shapes_;
  const TensorFactory& memory_;
  GraphEditor editor_;
};

}  // namespace

void fuse_epilogues(Model& model, const ExpectedShapes& shapes, const TensorFactory& memory) {
  for_each_graph(model.graph, [&](Graph& graph) {
    EpilogueFuser fuser(model, graph, shapes, memory);
    for (Node& node : graph.nodes) {
      fuser.fuse_into_producer(node);
    }
  });
}

}  // namespace tare::internal
