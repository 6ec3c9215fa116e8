// The packed kernels for small weights against the plain ones.
#include <cmath>

#include "core/device/host_memory.h"
#include "core/tensor/floats.h"
#include "tests/ops/engines.h"

namespace tare::internal {
namespace {

TensorFactory host_tensors() { return {host_memory().allocator, Purpose::weights}; }

ValueId random_bytes(ModelBuilder& builder, const Shape& shape) {
  const ValueId sizes = builder.node("Abs", {builder.weight(shape)});
  return builder.node("Cast", {builder.node("Mul", {sizes, builder.scalar(256)})},
                      {{"to", static_cast<int64_t>(DataType::uint8)}});
}

ValueId widened_weight(ModelBuilder& builder, const Tensor& floats, DataType type) {
  return builder.node("Cast", {builder.constant(converted(floats, type, host_tensors()))},
                      {{"to", static_cast<int64_t>(DataType::float32)}});
}

/// A bias, a residual, an activation and a chain.
void output_with_epilogue(ModelBuilder& builder, ValueId product, int64_t rows, int64_t columns) {
  const ValueId biased = builder.node("Add", {product, builder.weight({columns})});
  const ValueId sum = builder.node("Add", {biased, builder.input({rows, columns})});
  builder.output(builder.node("Neg", {builder.node("Relu", {sum})}));
}

TEST_P(Engines, ProductsOfPackedIntegersMatch) {
  constexpr int64_t depth = 531;
  constexpr int64_t columns = 150;
  constexpr int64_t blocks = 17;
  for (const int64_t bits : {2, 4, 8}) {
    SCOPED_TRACE(bits);
    ModelBuilder builder;
    const ValueId weights = random_bytes(builder, {columns, blocks, 4 * bits});
    const ValueId zeros = random_bytes(builder, {columns, ceil_divide(blocks * bits, 8)});
    const ValueId scales = builder.weight({columns, blocks});
    for (const int64_t rows : {1, 2, 3, 7, 13}) {
      const ValueId product = builder.node(
          "com.microsoft.MatMulNBits",
          {builder.input({rows, depth}), weights, scales, rows == 2 ? no_value : zeros},
          {{"K", depth}, {"N", columns}, {"bits", bits}, {"block_size", 32}});
      output_with_epilogue(builder, product, rows, columns);
    }
    expect_plain_answer(builder, "packed");
  }
}

TEST_P(Engines, ProductsOfHalvesMatch) {
  std::mt19937 random(1);  // NOLINT(cert-*): the same in every run.
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    ModelBuilder builder;
    const ValueId weights = widened_weight(builder, random_tensor({531, 150}, random), type);
    for (const int64_t rows : {1, 2, 3, 7, 13}) {
      output_with_epilogue(builder, builder.node("MatMul", {builder.input({rows, 531}), weights}),
                           rows, 150);
    }
    expect_plain_answer(builder, "packed");
  }
}

TEST_P(Engines, WeightsOfFloat16KeepTheirSpecialValues) {
  Tensor weights = host_tensors().make(DataType::float32, {1, 5});
  std::ranges::copy(Floats{INFINITY, -INFINITY, NAN, 65504, 0x1p-24F}, elements<float>(weights));
  for (const int64_t rows : {1, 9}) {
    ModelBuilder builder;
    const ValueId product = builder.node(
        "MatMul", {builder.input({rows, 1}), widened_weight(builder, weights, DataType::float16)});
    // Each column by itself, so that a large one cannot hide a small one.
    for (const int64_t column : {0, 1, 2, 3, 4}) {
      builder.output(builder.node("Gather", {product, builder.integers({column})}, {{"axis", 1}}));
    }
    expect_plain_answer(builder, "packed");
  }
}

}  // namespace
}  // namespace tare::internal
