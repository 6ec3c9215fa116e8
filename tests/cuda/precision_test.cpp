// Sixteen bits and fused attention, held to the CPU in a program that can travel to a GPU.
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class SixteenBits : public CudaTest {
 protected:
  /// Beside the CPU, which rounds in the same places. The last run is that of a graph.
  static double error_in(DataType precision, const ModelBuilder& builder) {
    const auto program = builder.load({{.device = gpu, .precision = precision}});
    const std::vector<Tensor> expected = builder.run({{.precision = precision}});
    double worst = 0;
    for (int run = 0; run < 4; ++run) {
      worst = std::max(worst, relative_error(program->run(builder.inputs()), expected));
    }
    EXPECT_THAT(program->cpu_fallbacks(), testing::IsEmpty());
    EXPECT_THAT(program->graph_failure(), testing::IsEmpty());
    return worst;
  }
};

TEST_F(SixteenBits, ProductsAndConvolutionsTakeOddSizes) {
  ModelBuilder builder;
  for (const int64_t width : {1, 7, 64}) {
    ValueId rows = builder.input({3, 5, width});
    ValueId image = builder.input({2, width, 9, 7});
    for (const int64_t side : {3, 1}) {
      rows = builder.node("MatMul", {rows, builder.weight({width, width})});
      rows = builder.node("Relu", {builder.node("Add", {rows, builder.weight({width})})});
      image = builder.node(
          "Conv", {image, builder.weight({width, width, side, side}), builder.weight({width})});
    }
    builder.output(rows);
    builder.output(image);
  }
  EXPECT_LT(error_in(DataType::float16, builder), 2e-3);
  EXPECT_LT(error_in(DataType::bfloat16, builder), 2e-2);
}

// The halves of each sum are far past float16's range, and cancel. So deep a product is split.
TEST_F(SixteenBits, PartialSumsStayInFloat32) {
  constexpr int64_t depth = 32768;
  Tensor rows(DataType::float32, {2, depth});
  Tensor weights(DataType::float32, {depth, 8});
  std::ranges::fill(rows.values<float>(), 32);
  std::ranges::fill(weights.values<float>(), 32);
  std::ranges::fill(weights.values<float>().first(depth * 4), -32);
  std::ranges::fill(weights.values<float>().first(8), -31);
  ModelBuilder builder;
  const ValueId sums = builder.node("MatMul", {builder.input(rows), builder.constant(weights)});
  builder.output(builder.node("MatMul", {sums, builder.weight({8, 8})}));
  EXPECT_LT(error_in(DataType::float16, builder), 1e-5);
}

TEST_F(SixteenBits, FusedAttentionPassesOneTileOfEveryAxis) {
  ModelBuilder builder;
  const auto heads = [&](const Shape& shape, const Integers& order) {
    return builder.node("Transpose", {builder.input(shape)}, {{"perm", order}});
  };
  const ValueId scores = builder.node(
      "MatMul", {heads({2, 70, 3, 72}, {0, 2, 1, 3}), heads({2, 130, 3, 72}, {0, 2, 3, 1})});
  const ValueId weights =
      builder.node("Softmax", {builder.node("Add", {scores, builder.input({2, 1, 1, 130})})});
  builder.output(builder.node("MatMul", {weights, heads({2, 130, 3, 66}, {0, 2, 1, 3})}));
  EXPECT_THAT(operators_of(*builder.load({{.device = gpu}})), testing::ElementsAre("tare.Attend"));
  EXPECT_LT(error_in(DataType::float32, builder), 2e-5);
  EXPECT_LT(error_in(DataType::float16, builder), 4e-3);
  EXPECT_LT(error_in(DataType::bfloat16, builder), 3e-2);
}

}  // namespace
}  // namespace tare::internal
