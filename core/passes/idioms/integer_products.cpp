// Convolutions and matrix products of dequantized integers, which become products of the integers.
#include "core/graph/integer_inputs.h"
#include "core/passes/idioms/quantized.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

/// Constant weights of that rank, with one scale or with one for each position on `axis`.
std::optional<Scaled> quantized_weights(Match& match, ValueId value, int rank, int axis) {
  const Node* node = take_maker(match, value, "DequantizeLinear");
  if (node == nullptr) {
    return std::nullopt;
  }
  const ConstantPointer weights = match.model().constant(node->inputs[0]);
  const ConstantPointer scales = match.model().constant(node->inputs[1]);
  if (!weights || !scales || weights->shape.rank() != rank) {
    return std::nullopt;
  }
  const auto along = node->attribute<int64_t>("axis", 1);
  const bool is_for_each_column = (along == axis || along == axis - rank) &&
                                  scales->shape == Shape{weights->shape[axis]} &&
                                  node->attribute<int64_t>("block_size", 0) == 0;
  return scales->shape.element_count() == 1 || is_for_each_column
             ? std::optional(Scaled{node->inputs[0], node->inputs[1], node->input(2)})
             : std::nullopt;
}

Node product_of(std::string kind, const Scaled& x, const Scaled& w, ValueId bias) {
  return {.op = std::move(kind),
          .inputs = {x.values, w.values, bias, x.zero, w.zero, x.scale, w.scale}};
}

std::vector<Node> conv_of(Match& match, const Node& conv, ValueId input, ValueId weights,
                          int rank) {
  const std::optional<Scaled> x = dequantized(match, input);
  const std::optional<Scaled> w = x ? quantized_weights(match, weights, rank, 0) : std::nullopt;
  if (!w) {
    return {};
  }
  Node product = product_of("tare.IntegerConv", *x, *w, conv.input(2));
  product.attributes = conv.attributes;
  return {product};
}

/// Whether it is a constant that is the same for every row, perhaps still to be dequantized.
bool is_a_row(const Match& match, ValueId value) {
  const Node* maker = match.editor().producer(value, "DequantizeLinear");
  const ConstantPointer row = match.model().constant(maker != nullptr ? maker->inputs[0] : value);
  return row && (row->shape.rank() < 2 || (row->shape.rank() == 2 && row->shape[0] == 1));
}

/// Whether it is one float or one for each column, so that it cannot widen a product's result.
bool is_a_weights_scale(const Match& match, const Node& product, ValueId value) {
  const ConstantPointer scale = match.model().constant(value);
  const ConstantPointer weights = match.model().constant(product.inputs[integer_input::w]);
  if (!scale || !weights || weights->shape.rank() < 2) {
    return false;
  }
  return scale->shape == Shape{} || scale->shape == Shape{1} ||
         (product.op == "tare.IntegerMatMul" &&
          scale->shape == Shape{weights->shape[weights->shape.rank() - 1]});
}

/// Whether what is reshaped to [1, -1, 1...] lies along a product's filters, and cannot widen them.
bool has_filters_along(const Match& match, const Node& product, ValueId sizes) {
  const Shape& weights = match.model().constant(product.inputs[integer_input::w])->shape;
  return product.op == "tare.IntegerConv" && weights[0] > 1 &&
         match.model().constant(sizes)->shape == Shape{weights.rank()};
}

}  // namespace

std::vector<Node> integer_conv(Match& match, ValueId result) {
  const Node& conv = *take_maker(match, result, "Conv");
  return conv_of(match, conv, conv.inputs[0], conv.inputs[1], 4);
}

/// A 1-D convolution has been written as a 2-D one by now. The integer kernels take it as it was.
std::vector<Node> integer_line_conv(Match& match, ValueId result) {
  const Pattern conv =
      op("Conv", {op("tare.LineAsImage", {any("x")}), op("tare.LineAsImage", {any("w")})})
          .and_more()
          .where([](const Node& /*node*/) { return true; })
          .named("conv");
  if (!match.extend(squeeze(conv, 2), result)) {
    return {};
  }
  std::vector<Node> nodes = conv_of(match, match.node("conv"), match["x"], match["w"], 3);
  for (Node& node : nodes) {
    for (auto& [key, value] : node.attributes) {
      if (auto* sizes = std::get_if<Integers>(&value)) {
        *sizes = key == "pads" ? Integers{(*sizes)[1], (*sizes)[3]} : Integers{(*sizes)[1]};
      }
    }
  }
  return nodes;
}

std::vector<Node> integer_matmul(Match& match, ValueId result) {
  const Node& root = *take_maker(match, result, {});
  const bool has_bias = root.input(2) != no_value;
  if (root.attribute("alpha", 1.0F) != 1 || root.attribute<int64_t>("transA", 0) != 0 ||
      (has_bias && (root.attribute("beta", 1.0F) != 1 || !is_a_row(match, root.inputs[2])))) {
    return {};
  }
  const bool has_transpose = match.extend(
      op("Transpose", {any("w")}).with_default("perm", Integers{1, 0}), root.inputs[1]);
  const bool is_transposed = has_transpose != (root.attribute<int64_t>("transB", 0) != 0);
  const std::optional<Scaled> x = dequantized(match, root.inputs[0]);
  std::optional<Scaled> w =
      x ? quantized_weights(match, has_transpose ? match["w"] : root.inputs[1], 2,
                            is_transposed ? 0 : 1)
        : std::nullopt;
  if (!w) {
    return {};
  }
  std::vector<Node> nodes;
  if (is_transposed) {
    nodes.push_back({.op = "Transpose",
                     .inputs = {w->values},
                     .outputs = {new_value(match, w->values, "transposed")}});
    w->values = nodes.back().outputs[0];
  }
  nodes.push_back(product_of("tare.IntegerMatMul", *x, *w, root.input(2)));
  nodes.back().attributes["only_matrices"] = int64_t{root.op == "Gemm" ? 1 : 0};
  return nodes;
}

/// What dynamic quantization leaves: Cast(product) * (the input's scale * the weights' scale). Some
/// versions of the tool add a convolution's bias to the product, as integers.
std::vector<Node> scaled_product(Match& match, ValueId result) {
  const Pattern x_scale = op("DynamicQuantizeLinear", {any("x")}).output(1).named("x_scale");
  const Pattern sums = cast(any("sums"), DataType::float32).named("real");
  if (!match.extend(sums * (x_scale * any("w_scale")), result) ||
      match.editor().use_count(match["real"]) > 1) {
    return {};
  }
  const Pattern offsets =
      reshape(any("list"), either({integers({1, -1, 1}), integers({1, -1, 1, 1})}).named("sizes"));
  const bool has_bias = match.editor().use_count(match["sums"]) == 1 &&
                        match.extend(offsets.named("bias") + any("product"), match["sums"]);
  const Node* product = take_sole_maker(match, match[has_bias ? "product" : "sums"]);
  if (product == nullptr ||
      (product->op != "tare.IntegerMatMul" && product->op != "tare.IntegerConv") ||
      product->input(integer_input::x_scale) != no_value ||
      !is_a_weights_scale(match, *product, match["w_scale"]) ||
      (has_bias && !has_filters_along(match, *product, match["sizes"]))) {
    return {};
  }
  Node scaled{.op = product->op, .inputs = product->inputs, .attributes = product->attributes};
  scaled.inputs.resize(integer_input::w_scale + 1, no_value);
  scaled.inputs[integer_input::x_scale] = match["x_scale"];
  scaled.inputs[integer_input::w_scale] = match["w_scale"];
  if (!has_bias) {
    return {scaled};
  }
  scaled.inputs[integer_input::bias] = new_value(match, match["bias"], "squeezed");
  return {
      {.op = "Squeeze", .inputs = {match["bias"]}, .outputs = {scaled.inputs[integer_input::bias]}},
      scaled};
}

}  // namespace tare::internal::idioms
