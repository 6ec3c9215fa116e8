// A QuantizeLinear joins the node before it, if that can work on integers: a product, a sum, or an
// operator that only moves or picks elements.
#include <algorithm>

#include "core/graph/integer_inputs.h"
#include "core/op/schema.h"
#include "core/passes/activation_of.h"
#include "core/passes/idioms/quantized.h"

namespace tare::internal::idioms {
namespace {

bool are_scaled_alike(const Match& match, const Scaled& one, const Scaled& other) {
  const auto number = [&](ValueId id) {
    return constant_scalar(match.model(), id, match.memory()).value_or(0);
  };
  return match.model().values[one.values].type == match.model().values[other.values].type &&
         number(one.scale) == number(other.scale) && number(one.zero) == number(other.zero);
}

/// With no `b`, it takes `a` to the scale of `y`.
Node integer_add(const Scaled& a, const Scaled& b, const Scaled& y, Attributes bounds = {}) {
  return {.op = "tare.IntegerAdd",
          .inputs = {a.values, b.values, a.scale, a.zero, b.scale, b.zero, y.scale, y.zero},
          .attributes = std::move(bounds)};
}

constexpr Scaled nothing{no_value, no_value, no_value};

/// Each element of its result is one of its input's, chosen in a way that rounding cannot change.
bool only_picks(const Node& node) {
  constexpr std::array<std::string_view, 7> picking{"Concat", "Expand", "Gather",   "MaxPool",
                                                    "Slice",  "Tile",   "Transpose"};
  return node.outputs.size() == 1 &&
         (schema_of(node).is_view || std::ranges::count(picking, node.op) > 0);
}

std::vector<Node> picked_integers(Match& match, const Node& picker, const Scaled& y) {
  std::vector<Node> nodes;
  Node on_integers{.op = picker.op,
                   .opset = picker.opset,
                   .inputs = picker.inputs,
                   .attributes = picker.attributes};
  const bool joins = picker.op == "Concat";
  for (ValueId& input : std::span(on_integers.inputs).first(joins ? picker.inputs.size() : 1)) {
    const std::optional<Scaled> x = dequantized(match, input);
    if (!x || (!joins && !are_scaled_alike(match, *x, y))) {
      return {};
    }
    input = x->values;
    if (!are_scaled_alike(match, *x, y)) {
      input = new_value(match, x->values, "rescaled");
      nodes.emplace_back(integer_add(*x, nothing, y)).outputs = {input};
    }
  }
  nodes.push_back(std::move(on_integers));
  return nodes;
}

}  // namespace

std::vector<Node> quantized_result(Match& match, ValueId result) {
  const Node& root = *take_maker(match, result, "QuantizeLinear");
  const std::optional<Scaled> y = with_one_scale(match, root);
  if (!y) {
    return {};
  }
  ValueId real = root.inputs[0];
  Attributes bounds;
  if (const Node* last = match.editor().sole_producer(real)) {
    if (only_picks(*last)) {
      return take_maker(match, real, last->op) != nullptr ? picked_integers(match, *last, *y)
                                                          : std::vector<Node>();
    }
    if (const auto clamp = activation_of(match.model(), *last, match.memory());
        clamp && clamp->kind == Activation::Kind::clamp) {
      bounds = {{"min", clamp->low}, {"max", clamp->high}};
      real = take_maker(match, real, last->op)->inputs[0];
    }
  }
  if (const std::optional<Scaled> x = dequantized(match, real)) {
    return {integer_add(*x, nothing, *y, bounds)};
  }
  const Node* maker = take_sole_maker(match, real);
  if (maker != nullptr && maker->op == "Add") {
    const std::optional<Scaled> a = dequantized(match, maker->inputs[0]);
    const std::optional<Scaled> b = dequantized(match, maker->inputs[1]);
    return a && b ? std::vector{integer_add(*a, *b, *y, bounds)} : std::vector<Node>();
  }
  if (maker == nullptr || (maker->op != "tare.IntegerConv" && maker->op != "tare.IntegerMatMul")) {
    return {};
  }
  Node product{.op = maker->op, .inputs = maker->inputs, .attributes = maker->attributes};
  product.inputs.resize(integer_input::count, no_value);
  product.inputs[integer_input::y_scale] = y->scale;
  product.inputs[integer_input::y_zero] = y->zero;
  product.attributes.merge(bounds);
  return {product};
}

}  // namespace tare::internal::idioms
