// The operators that choose elements by their positions, as expansions: Trilu, EyeLike, OneHot,
// Hardmax and Compress.
#include "core/op/expander.h"
#include "core/tensor/element_types.h"

namespace tare::internal {
namespace {

/// Column minus row, for the matrices on the last two axes.
ValueId diagonals_of(Expander& e, ValueId matrices) {
  const ValueId rows = e.along_axis(e.count_to(e.size_along(matrices, -2)), matrices, -2);
  return e.add("Sub", {e.count_to(e.size_along(matrices, -1)), rows});
}

ValueId as_integer_scalar(Expander& e, ValueId value) {
  return e.add("Reshape", {e.cast(value, DataType::int64), e.integers({})});
}

void expand_trilu(Expander& e) {
  const ValueId last = e.has(1) ? as_integer_scalar(e, e.input(1)) : e.integer(0);
  const ValueId stays = e.add(e.node().flag("upper", true) ? "GreaterOrEqual" : "LessOrEqual",
                              {diagonals_of(e, e.input(0)), last});
  e.give(0, e.add("Where", {stays, e.input(0), e.scalar(0)}));
}

DataType eye_type(const Node& node, DataType of_input) {
  const auto* type = node.find<int64_t>("dtype");
  return type != nullptr ? data_type_from_onnx(*type) : of_input;
}

void eye_like_types(Model& model, const Node& node,
                    FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type = eye_type(node, model.values[node.inputs[0]].type);
}

void expand_eye_like(Expander& e) {
  const ValueId rank = e.add("Size", {e.add("Shape", {e.input(0)})});
  const ValueId matrix =
      e.require(e.input(0), e.add("Equal", {rank, e.integer(2)}), "expected a matrix");
  const ValueId ones =
      e.add("Equal", {diagonals_of(e, matrix), e.integer(e.node().attribute<int64_t>("k", 0))});
  e.give(0, e.cast(ones, eye_type(e.node(), e.type_of_input(0))));
}

/// True where the position on `axis` is that of `indices`, which have size 1 on it.
ValueId is_position(Expander& e, ValueId indices, ValueId size, int64_t axis) {
  const ValueId positions =
      e.add("tare.AlongAxis", {e.count_to(size), indices}, {{"axis", axis}, {"any_length", 1}});
  return e.add("Equal", {indices, positions});
}

void expand_one_hot(Expander& e) {
  const auto axis = e.node().attribute<int64_t>("axis", -1);
  const ValueId given_depth = as_integer_scalar(e, e.input(1));
  const ValueId depth = e.require(given_depth, e.add("Greater", {given_depth, e.integer(0)}),
                                  "expected a positive depth");
  const ValueId given = e.cast(e.input(0), DataType::int64);
  const ValueId indices =
      e.add("Where", {e.add("Less", {given, e.integer(0)}), e.add("Add", {given, depth}), given});
  const ValueId is_hot =
      is_position(e, e.add("Unsqueeze", {indices, e.integers({axis})}), depth, axis);
  const ValueId values = e.add("Reshape", {e.input(2), e.integers({2})});
  e.give(0, e.add("Where", {is_hot, e.add("Gather", {values, e.integer(1)}),
                            e.add("Gather", {values, e.integer(0)})}));
}

void expand_hardmax(Expander& e) {
  const bool flattens = e.node().opset < 13;
  const ValueId rows = flattens ? e.add("Flatten", {e.input(0)}, e.node().attributes) : e.input(0);
  const int64_t axis = flattens ? 1 : e.node().attribute<int64_t>("axis", -1);
  const ValueId best = e.add("ArgMax", {rows}, {{"axis", axis}});
  const ValueId is_best = is_position(e, best, e.size_along(rows, axis), axis);
  e.give(0, e.cast(e.shaped_like(is_best, e.input(0)), e.type_of_input(0)));
}

void expand_compress(Expander& e) {
  const bool has_axis = e.node().attributes.contains("axis");
  const ValueId data = has_axis ? e.input(0) : e.add("Reshape", {e.input(0), e.integers({-1})});
  const ValueId chosen = e.add("Squeeze", {e.add("NonZero", {e.input(1)}), e.integers({0})});
  e.give(0, e.add("Gather", {data, chosen}, e.node().attributes));
}

TARE_OP(Trilu)
    .since(14)
    .input("input")
    .input("k", is::index | is::optional)
    .attributes<int64_t>({"upper"})
    .expands(expand_trilu)
    .keeps_halves();
TARE_OP(EyeLike)
    .since(9)
    .input("input")
    .attributes<int64_t>({"dtype", "k"})
    .types(eye_like_types)
    .expands(expand_eye_like)
    .keeps_halves();
TARE_OP(OneHot)
    .since(9)
    .input("indices", is::any_type)
    .input("depth", is::any_type)
    .input("values")
    .attributes<int64_t>({"axis"})
    .expands(expand_one_hot)
    .keeps_halves();
TARE_OP(Hardmax).input("input").attributes<int64_t>({"axis"}).expands(expand_hardmax);
TARE_OP(Compress)
    .since(9)
    .input("input")
    .input("condition", is::boolean)
    .attributes<int64_t>({"axis"})
    .expands(expand_compress)
    .keeps_halves();

}  // namespace
}  // namespace tare::internal
