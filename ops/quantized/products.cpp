// The operators that multiply integers, each as a tare.IntegerConv or a tare.IntegerMatMul.
#include "core/op/expander.h"
#include "ops/conv/conv_attributes.h"

namespace tare::internal {
namespace {

constexpr unsigned parameter = is::any_type | is::optional;

/// For a result that has the type of a zero point, or float32 if that is left out.
template <size_t zero_point>
void like_zero_point(Model& model, const Node& node,
                     FunctionRef<void(const Graph&)> /*check_body*/) {
  const ValueId zero = node.input(zero_point);
  model.values[node.outputs[0]].type =
      zero != no_value ? model.values[zero].type : DataType::float32;
}

/// The inputs are in the order of integer_input, and -1 leaves one out.
std::vector<ValueId> picked(const Expander& e, std::initializer_list<int> positions) {
  std::vector<ValueId> inputs;
  for (const int position : positions) {
    inputs.push_back(position >= 0 ? e.input(position) : no_value);
  }
  return inputs;
}

void expand_integer(Expander& e) {
  e.give(0, e.add(e.node().op == "ConvInteger" ? "tare.IntegerConv" : "tare.IntegerMatMul",
                  picked(e, {0, 1, -1, 2, 3}), e.node().attributes));
}

void expand_qlinear(Expander& e) {
  e.give(0, e.add(e.node().op == "QLinearConv" ? "tare.IntegerConv" : "tare.IntegerMatMul",
                  picked(e, {0, 3, 8, 2, 5, 1, 4, 6, 7}), e.node().attributes));
}

void expand_quantized_gemm(Expander& e) {
  TARE_CHECK_MODEL(e.has(7) == e.has(8), "expected both y_scale and y_zero_point, or neither");
  const auto oriented = [&](size_t input, std::string_view key) {
    return e.node().flag(key) ? e.add("Transpose", {e.input(input)}, {{"perm", Integers{1, 0}}})
                              : e.input(input);
  };
  const ValueId a = oriented(0, "transA");
  const ValueId b = oriented(3, "transB");
  const ValueId a_scale =
      e.add("Mul", {e.input(1), e.scalar(e.node().attribute("alpha", 1.0F), DataType::float32)});
  const Attributes attributes{{"only_matrices", 1}};
  const ConstantPointer bias = e.constant(6);
  if (!e.has(6) || (bias && (bias->shape.rank() < 2 || bias->shape[0] == 1))) {
    e.give(0, e.add("tare.IntegerMatMul",
                    {a, b, e.input(6), e.input(2), e.input(5), a_scale, e.input(4), e.input(7),
                     e.input(8)},
                    attributes));
    return;
  }
  // C may differ from row to row.
  const ValueId product =
      e.add("tare.IntegerMatMul", {a, b, no_value, e.input(2), e.input(5)}, attributes);
  const ValueId sums = e.shaped_like(e.add("Add", {product, e.input(6)}), product);
  const ValueId real =
      e.add("Mul", {e.cast(sums, DataType::float32), e.add("Mul", {a_scale, e.input(4)})});
  e.give(0, e.has(7) ? e.add("QuantizeLinear", {real, e.input(7), e.input(8)}) : real);
}

void expand_integer_to_float(Expander& e) {
  e.give(0, e.add("tare.IntegerMatMul", picked(e, {0, 1, 6, 4, 5, 2, 3})));
}

void expand_dynamic_product(Expander& e) {
  const std::vector<ValueId> a = e.add_node("DynamicQuantizeLinear", {e.input(0)}, {}, 3).outputs;
  e.give(0, e.add("tare.IntegerMatMul",
                  {a[0], e.input(1), e.input(4), a[2], e.input(3), a[1], e.input(2)}));
}

SchemaBuilder of_integers(std::string op) {
  return SchemaBuilder(std::move(op))
      .since(10)
      .input("x")
      .input("w", is::any_type)
      .input("x_zero_point", is::optional)
      .input("w_zero_point", parameter)
      .outputs({DataType::int32})
      .expands(expand_integer);
}

SchemaBuilder of_quantized(std::string op) {
  return SchemaBuilder(std::move(op))
      .since(10)
      .input("x")
      .input("x_scale", is::any_type)
      .input("x_zero_point")
      .input("w", is::any_type)
      .input("w_scale", is::any_type)
      .input("w_zero_point", is::any_type)
      .input("y_scale", is::any_type)
      .input("y_zero_point", is::any_type)
      .types(like_zero_point<7>)
      .expands(expand_qlinear);
}

TARE_SCHEMA = of_integers("MatMulInteger");
TARE_SCHEMA = with_conv_attributes(of_integers("ConvInteger"));
TARE_SCHEMA = of_quantized("QLinearMatMul");
TARE_SCHEMA = with_conv_attributes(of_quantized("QLinearConv").input("B", parameter));

TARE_OP(com.microsoft.QGemm)
    .input("A")
    .input("a_scale", is::any_type)
    .input("a_zero_point", is::optional)
    .input("B", is::any_type)
    .input("b_scale", is::any_type)
    .input("b_zero_point", parameter)
    .input("C", parameter)
    .input("y_scale", parameter)
    .input("y_zero_point", parameter)
    .attributes<float>({"alpha"})
    .attributes<int64_t>({"transA", "transB"})
    .types(like_zero_point<8>)
    .expands(expand_quantized_gemm);

TARE_OP(com.microsoft.MatMulIntegerToFloat)
    .input("A", is::any_type)
    .input("B", is::any_type)
    .input("a_scale")
    .input("b_scale")
    .input("a_zero_point", parameter)
    .input("b_zero_point", parameter)
    .input("bias", is::optional)
    .expands(expand_integer_to_float);

TARE_OP(com.microsoft.DynamicQuantizeMatMul)
    .input("A")
    .input("B", is::any_type)
    .input("b_scale")
    .input("b_zero_point", parameter)
    .input("bias", is::optional)
    .expands(expand_dynamic_product);

}  // namespace
}  // namespace tare::internal
