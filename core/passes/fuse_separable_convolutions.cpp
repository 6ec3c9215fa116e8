// Merges a depthwise Conv with the 1x1 before it, the one after it, or both, where what lies
// between them would not stay in cache. The merged node takes the place of the last.
#include <algorithm>

#include "core/base/byte_size.h"
#include "core/graph/graph_editor.h"
#include "core/graph/separable_inputs.h"
#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/passes/tuned_convolutions.h"
#include "core/tensor/floats.h"

namespace tare::internal {
namespace {

constexpr const char* separable_op = "tare.SeparableConv";

/// A Conv, and the nodes of its activation that are not fused into it.
struct Layer {
  Node* conv = nullptr;
  std::vector<Node*> activating;
  /// The unary operator that those amount to, if there are any.
  std::string activation;
};

class SeparableFuser {
 public:
  SeparableFuser(const Model& model, Graph& graph, const ExpectedShapes& shapes)
      : model_(model), shapes_(shapes), editor_(graph) {}

  /// It goes from the end of the graph, so that a projection finds its depthwise layer first.
  void fuse_into(Node& last) {
    const Layer middle = is_pointwise(model_, &last) ? layer_before(last) : Layer{&last};
    if (!is_depthwise(model_, middle.conv)) {
      return;
    }
    const Layer first = layer_before(*middle.conv);
    const bool expands = is_pointwise(model_, first.conv);
    const bool projects = middle.conv != &last;
    if (!expands && !projects) {
      return;
    }
    Node merged{
        .name = last.name, .op = separable_op, .outputs = last.outputs, .absorbed = last.absorbed};
    merged.inputs.assign(separable_input::count, no_value);
    merged.inputs[0] = (expands ? first : middle).conv->inputs[0];
    merged.attributes = middle.conv->attributes;
    merged.fusion = last.fusion;
    take_weights(*middle.conv, separable_input::filters, merged);
    if (expands) {
      take_weights(*first.conv, separable_input::expansion, merged);
      take(first, "expansion", merged);
    }
    if (projects) {
      take_weights(last, separable_input::projection, merged);
      take(middle, "filters", merged);
    }
    merged.engine = select_engine({model_, merged}, DeviceKind::cpu);
    editor_.rewire(last, std::move(merged));
  }

 private:
  /// Large, and with rows that are short enough for a few to stay in cache.
  bool is_worth_fusing(ValueId id) const {
    const std::optional<Shape>& shape = shapes_[id];
    if (!shape || shape->rank() != 4) {
      return false;
    }
    const uint64_t bytes = shape->element_count() * sizeof(float);
    return bytes >= mebibyte && (*shape)[2] >= 16 &&
           bytes / (*shape)[0] / (*shape)[2] <= 256 * kibibyte;
  }

  /// With no Conv, unless only `reader` needs its result and that is worth sparing.
  Layer layer_before(const Node& reader) const {
    Node* last =
        is_worth_fusing(reader.inputs[0]) ? editor_.sole_producer(reader.inputs[0]) : nullptr;
    Layer layer{last};
    if (last != nullptr &&
        (last->is("HardSwish") || (last->is("Swish") && last->attributes.empty()))) {
      layer = {editor_.sole_producer(last->inputs[0]), {last}, last->op};
    }
    for (size_t side = 0; last != nullptr && last->is("Mul") && side < 2; ++side) {
      const ValueId x = last->inputs[side];
      Node* gate = editor_.sole_producer(last->inputs[1 - side], "Sigmoid");
      if (gate != nullptr && gate->inputs[0] == x && editor_.use_count(x) == 2) {
        layer = {editor_.producer(x), {gate, last}, "Swish"};
      }
    }
    const auto is_exact = [](const Node* node) { return !is_half(node->precision); };
    return layer.conv != nullptr && layer.conv->fusion.residual == no_value &&
                   std::ranges::all_of(layer.activating, is_exact)
               ? layer
               : Layer();
  }

  static void take_weights(const Node& conv, size_t position, Node& merged) {
    merged.inputs[position] = conv.inputs[1];
    merged.inputs[position + 1] = conv.input(2);
  }

  /// Takes a layer that is not the last out of the graph, and notes its activations.
  void take(const Layer& layer, const std::string& key, Node& merged) {
    const auto [kind, low, high] = layer.conv->fusion.activation;
    merged.attributes[key + "_epilogue"] = Floats{static_cast<float>(kind), low, high};
    merged.attributes[key + "_activation"] = layer.activation;
    merged.absorb(editor_.remove(*layer.conv));
    for (Node* node : layer.activating) {
      merged.absorb(editor_.remove(*node));
    }
  }

  const Model& model_;
  const ExpectedShapes& shapes_;
  GraphEditor editor_;
};

}  // namespace

void fuse_separable_convolutions(Model& model, const ExpectedShapes& shapes) {
  for_each_graph(model.graph, [&](Graph& graph) {
    SeparableFuser fuser(model, graph, shapes);
    std::for_each(graph.nodes.rbegin(), graph.nodes.rend(),
                  [&](Node& node) { fuser.fuse_into(node); });
  });
}

}  // namespace tare::internal
