// The schemas of tare.IntegerConv and tare.IntegerMatMul, and their plain kernels.
#include "ops/quantized/integer_product.h"

#include <algorithm>

#include "core/op/engine.h"
#include "ops/conv/conv_attributes.h"

namespace tare::internal {

Quantization::Quantization(const KernelContext& context, Bounds bounds)
    : y_scale_(elements_or_null<float>(context.inputs().find(integer_input::y_scale))),
      y_zero_(Bytes::of(context.inputs().find(integer_input::y_zero))),
      bounds_(bounds),
      output_(context.output(0).data()) {
  namespace at = integer_input;
  const Inputs inputs = context.inputs();
  const auto step = [&](size_t input) -> int64_t {
    return inputs.has(input) && inputs[input].element_count() > 1 ? 1 : 0;
  };
  const auto floats = [&](size_t input) -> Line<float> {
    return {elements_or_null<float>(inputs.find(input)), step(input)};
  };
  x_zeros_ = {Bytes::of(inputs.find(at::x_zero)), step(at::x_zero)};
  w_zeros_ = {Bytes::of(inputs.find(at::w_zero)), step(at::w_zero)};
  x_scales_ = floats(at::x_scale);
  w_scales_ = floats(at::w_scale);
  if (inputs.has(at::bias) && inputs[at::bias].type() == DataType::int32) {
    offsets_ = {elements<int32_t>(inputs[at::bias]), step(at::bias)};
  } else {
    addends_ = floats(at::bias);
  }
}

bool Quantization::varies_by_row(Inputs inputs) {
  return std::ranges::any_of(
      std::array{integer_input::x_zero, integer_input::x_scale},
      [&](size_t input) { return inputs.has(input) && inputs[input].element_count() > 1; });
}

namespace {

void product_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  namespace at = integer_input;
  const auto type_of = [&](size_t input) {
    return node.input(input) == no_value ? DataType::undefined
                                         : model.values[node.input(input)].type;
  };
  const auto expect = [&](size_t input, std::string_view role, std::span<const DataType> types) {
    TARE_CHECK_SUPPORTED(
        node.input(input) == no_value || std::ranges::count(types, type_of(input)) > 0,
        "it does not take {} of {}", role, name_of(type_of(input)));
  };
  for (const size_t input : {at::x, at::w, at::y_zero}) {
    expect(input, "integers", ByteTypes::values);
  }
  expect(at::w_zero, "a zero point", std::array{type_of(at::w)});
  for (const size_t input : {at::x_scale, at::w_scale, at::y_scale}) {
    expect(input, "a scale", Float32Type::values);
  }
  const bool scales = node.input(at::x_scale) != no_value;
  const bool rounds = node.input(at::y_scale) != no_value;
  expect(at::bias, "a bias", std::array{DataType::int32, type_of(at::x_scale)});
  TARE_CHECK_MODEL(scales == (node.input(at::w_scale) != no_value) && (scales || !rounds),
                   "a scale is missing");
  DataType& result = model.values[node.outputs[0]].type;
  result = scales ? DataType::float32 : DataType::int32;
  if (rounds) {
    result = node.input(at::y_zero) != no_value ? type_of(at::y_zero) : DataType::uint8;
  }
}

/// Each parameter is one value, or has one of the shapes that its factor allows.
void check_parameters(Inputs inputs, std::span<const Shape> of_x, std::span<const Shape> of_w) {
  namespace at = integer_input;
  const auto expect = [&](size_t input, std::string_view name, std::span<const Shape> shapes) {
    TARE_CHECK(!inputs.has(input) || inputs[input].element_count() == 1 ||
                   std::ranges::count(shapes, inputs[input].shape()) > 0,
               "expected the {} to be one value{}, but got the shape {}", name,
               shapes.empty() ? "" : " or of shape " + shapes.front().to_string(),
               inputs[input].shape().to_string());
  };
  expect(at::x_zero, "input's zero point", of_x);
  expect(at::x_scale, "input's scale", of_x);
  expect(at::w_zero, "weights' zero point", of_w);
  expect(at::w_scale, "weights' scale", of_w);
  expect(at::bias, "bias", of_w);
  expect(at::y_zero, "output's zero point", {});
  expect(at::y_scale, "output's scale", {});
}

const Schema& float_twin_of(const Node& node) {
  return schema_of({.op = node.op == "tare.IntegerConv" ? "Conv" : "MatMul", .opset = 1});
}

Shape integer_product_shape(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const Shape& w = inputs[1].shape();
  Shape result;
  float_twin_of(node).shape_rule(node, Inputs(std::array{&inputs[0], &inputs[1]}), {&result, 1});
  if (node.op == "tare.IntegerConv") {
    check_parameters(inputs, {}, std::array{Shape{w[0]}});
    return result;
  }
  TARE_CHECK(!node.flag("only_matrices") || (x.rank() == 2 && w.rank() == 2),
             "expected two matrices, but got {} and {}", x.to_string(), w.to_string());
  const MatMulSizes sizes(x, w);
  check_parameters(inputs, std::array{Shape{sizes.rows}, Shape{sizes.rows, 1}},
                   std::array{Shape{sizes.columns}, Shape{1, sizes.columns}});
  return result;
}

std::optional<Reach> integer_product_reach(const Node& node, Inputs inputs, const Shape& output,
                                           int axis) {
  if (Quantization::varies_by_row(inputs)) {
    return std::nullopt;
  }
  return float_twin_of(node).reach_rule(node, Inputs(std::array{&inputs[0], &inputs[1]}), output,
                                        axis);
}

SchemaBuilder integer_product(std::string op) {
  constexpr unsigned parameter = is::any_type | is::optional;
  return SchemaBuilder(std::move(op))
      .since(0)
      .input("x")
      .input("w", is::any_type)
      .input("bias", parameter)
      .input("x_zero_point", is::optional)
      .input("w_zero_point", parameter)
      .input("x_scale", parameter)
      .input("w_scale", parameter)
      .input("y_scale", parameter)
      .input("y_zero_point", parameter)
      .attributes<float>({"max", "min"})
      .types(product_type)
      .shape(integer_product_shape)
      .reaches(integer_product_reach);
}

TARE_SCHEMA = integer_product("tare.IntegerMatMul").attributes<int64_t>({"only_matrices"});
TARE_SCHEMA = with_conv_attributes(integer_product("tare.IntegerConv"));

struct MultiplyPlainly {
  template <typename Factors>
  void operator()(KernelContext& context, const Factors& factors) const {
    const ProductSizes& sizes = factors.sizes;
    context.threads().for_each(sizes.count * sizes.rows, [&](int64_t line, int /*worker*/) {
      const int64_t matrix = line / sizes.rows;
      const int64_t row = line % sizes.rows;
      for (int64_t column = 0; column < sizes.columns; ++column) {
        uint32_t sum = 0;
        for (int64_t step = 0; step < sizes.depth; ++step) {
          sum += factors.left(matrix, row, step) * factors.right(matrix, step, column);
        }
        factors.store(matrix, row, column, sum);
      }
    });
  }
};

TARE_KERNEL(tare.IntegerMatMul, cpu, IntegerMatMulKernel<MultiplyPlainly>).types(ByteTypes::values);
TARE_KERNEL(tare.IntegerConv, cpu, IntegerConvKernel<MultiplyPlainly>).types(ByteTypes::values);

}  // namespace
}  // namespace tare::internal
