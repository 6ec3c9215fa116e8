// Finds operators that exporters spell out in primitives.
#include <numbers>

#include "core/graph/normalization_attributes.h"
#include "core/op/engine.h"
#include "core/passes/passes.h"
#include "core/passes/pattern.h"

namespace tare::internal {
namespace {

constexpr auto any = Pattern::any;
constexpr auto number = Pattern::number;
constexpr auto op = Pattern::op;
constexpr auto either = Pattern::either;

/// x / 2 * (1 + erf(x / sqrt(2))), with the three factors in any order. The file may have rounded
/// the root, and its inverse, to the type `Stored`.
template <typename Stored>
Pattern gelu_pattern() {
  const auto stored = [](double exact) { return number(convert<double>(convert<Stored>(exact))); };
  const Pattern x = any("x");
  const Pattern scaled = either({op("Div", {x, stored(std::numbers::sqrt2)}),
                                 op("Mul", {x, stored(1 / std::numbers::sqrt2)})});
  const Pattern step = op("Add", {op("Erf", {scaled}), number(1)});
  const Pattern half = number(0.5);
  return either({op("Mul", {op("Mul", {step, x}), half}), op("Mul", {step, op("Mul", {x, half})}),
                 op("Mul", {op("Mul", {step, half}), x})});
}

/// (x - mean) / sqrt(variance + epsilon) * scale + bias, along the last axis.
Pattern layer_normalization_pattern() {
  const auto mean = [](const Pattern& of) {
    return op("ReduceMean", {of})
        .with_list("axes", {-1})
        .with_default("keepdims", 1)
        .ignoring({"noop_with_empty_axes"});
  };
  const Pattern centred = op("Sub", {any("x"), mean(any("x"))});
  const Pattern square = either({op("Pow", {centred, number(2)}), op("Mul", {centred, centred})});
  const Pattern deviation = op("Sqrt", {op("Add", {mean(square), any("epsilon")})});
  return op("Add", {op("Mul", {op("Div", {centred, deviation}), any("scale")}), any("bias")});
}

std::optional<Node> layer_normalization_of(const Match& match, const Model& model,
                                           const TensorFactory& memory) {
  const auto has_rank = [&](std::string_view name, int rank) {
    const ConstantPointer constant = model.constant(match[name]);
    return constant && constant->shape.rank() == rank;
  };
  const std::optional<double> epsilon = constant_scalar(model, match["epsilon"], memory);
  if (!epsilon || !has_rank("epsilon", 0) || !has_rank("scale", 1) || !has_rank("bias", 1)) {
    return std::nullopt;
  }
  return Node{.op = "LayerNormalization",
              .opset = 17,
              .inputs = {match["x"], match["scale"], match["bias"]},
              .attributes = {{"epsilon", static_cast<float>(*epsilon)},
                             {normalization_attribute::may_widen, int64_t{1}}}};
}

}  // namespace

void recognise_composites(Model& model, const TensorFactory& memory) {
  const Pattern exact_gelu = gelu_pattern<float>();
  // Both 16-bit types round those two numbers alike.
  const Pattern gelu_of_halves = either({gelu_pattern<Float16>(), exact_gelu});
  const Pattern layer_normalization = layer_normalization_pattern();
  // A user's kernel counts on ONNX's rule that the result has the input's shape.
  const bool merges_layers = !has_external_engine("LayerNormalization");
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    for (Node& node : graph.nodes) {
      if (!node.has_output(0) || model.values[node.outputs[0]].type != DataType::float32) {
        continue;
      }
      const Pattern& gelu =
          is_half(model.values[node.outputs[0]].widened_from) ? gelu_of_halves : exact_gelu;
      if (const auto match = Match::find(gelu, node, model, editor, memory)) {
        match->replace_with({.op = "Gelu", .opset = 20, .inputs = {(*match)["x"]}}, editor);
      } else if (const auto layer = Match::find(layer_normalization, node, model, editor, memory)) {
        if (std::optional<Node> merged = layer_normalization_of(*layer, model, memory);
            merged && merges_layers) {
          layer->replace_with(std::move(*merged), editor);
        }
      }
    }
  });
}

}  // namespace tare::internal
