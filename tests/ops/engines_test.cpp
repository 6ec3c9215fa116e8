// The tuned products, convolutions and RoiAlign against the plain ones, on sizes that fit no tile.
#include "tests/ops/engines.h"

#include <cmath>

#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {
namespace {

/// Bare, with all that can be fused after it, and with a chain after it.
void check_convolution(const std::string& op, const std::string& engine, const Shape& input,
                       const Shape& weights, const Attributes& attributes,
                       double tolerance = 3e-6) {
  SCOPED_TRACE(input.to_string() + " by " + weights.to_string());
  ModelBuilder bare;
  bare.output(bare.node(op, {bare.input(input), bare.weight(weights)}, attributes));
  Engines::expect_plain_answer(bare, engine, tolerance);

  const Shape output = bare.run().front().shape();
  ModelBuilder fused;
  const ValueId result = fused.node(
      op, {fused.input(input), fused.weight(weights), fused.weight({output[1]})}, attributes);
  const ValueId sum = op == "Conv" ? fused.node("Add", {result, fused.input(output)}) : result;
  fused.output(fused.node(output[1] % 2 == 0 ? "Gelu" : "Relu", {sum}));
  Engines::expect_plain_answer(fused, engine, tolerance);

  ModelBuilder chained;
  const ValueId first =
      chained.node(op, {chained.input(input), chained.weight(weights)}, attributes);
  const ValueId leaked = chained.node("PRelu", {first, chained.weight({output[1], 1, 1})});
  chained.output(chained.node("Sub", {leaked, chained.input({output[0], 1, 1, output[3]})}));
  Engines::expect_plain_answer(chained, engine, tolerance);
}

TEST_P(Engines, PackedProductsMatchOnEveryEdgeOfATile) {
  for (const int64_t rows : {1, 2, 3, 4, 5, 7, 13}) {
    for (const int64_t columns : {1, 7, 16, 17, 33, 48, 63, 64, 131, 300}) {
      SCOPED_TRACE(Shape({rows, columns}).to_string());
      ModelBuilder builder;
      const ValueId product =
          builder.node("MatMul", {builder.input({rows, 19}), builder.weight({19, columns})});
      const ValueId biased = builder.node("Add", {builder.weight({columns}), product});
      builder.output(
          builder.node("Relu", {builder.node("Add", {biased, builder.input({rows, columns})})}));
      expect_plain_answer(builder, "packed");
    }
  }
}

TEST_P(Engines, PackedProductsMatchAcrossSlicesAndBlocks) {
  for (const Shape& size : {Shape{301, 1043, 71}, Shape{23, 515, 411}}) {
    ModelBuilder builder;
    const ValueId product =
        builder.node("Gemm",
                     {builder.input({size[0], size[1]}), builder.weight({size[2], size[1]}),
                      builder.weight({size[2]})},
                     {{"transB", 1}});
    const ValueId residual = builder.node("Neg", {builder.input({size[0], size[2]})});
    builder.output(builder.node("Gelu", {builder.node("Add", {product, residual})}));
    expect_plain_answer(builder, "packed");
  }
}

TEST_P(Engines, PackedProductsTakeBatchesOfComputedMatrices) {
  for (const int64_t depth : {9, 41}) {  // Only the deeper batch is shared among threads.
    ModelBuilder builder;
    const ValueId product =
        builder.node("MatMul", {builder.input({3, 1, 11, depth}), builder.input({2, depth, 70})});
    builder.output(builder.node("Add", {product, builder.input({3, 2, 11, 70})}));
    expect_plain_answer(builder, "packed");
  }
}

TEST_P(Engines, DirectConvolutionMatches) {
  check_convolution("Conv", "direct", {2, 13, 9, 11}, {67, 13, 1, 1}, {});
  check_convolution("Conv", "direct", {1, 13, 9, 11}, {18, 13, 1, 1},
                    {{"strides", Integers{2, 2}}});
  check_convolution("Conv", "direct", {1, 5, 3, 2}, {7, 5, 1, 1}, {{"pads", Integers{1, 0, 2, 1}}});
  check_convolution("Conv", "direct", {2, 3, 29, 31}, {21, 3, 7, 7},
                    {{"strides", Integers{2, 2}}, {"pads", Integers{3, 3, 3, 3}}});
  check_convolution("Conv", "direct", {1, 131, 5, 6}, {150, 131, 3, 3},
                    {{"dilations", Integers{2, 1}}, {"pads", Integers{2, 5, 2, 0}}});
  check_convolution("Conv", "direct", {1, 260, 12, 50}, {5, 260, 3, 3},
                    {{"dilations", Integers{9, 9}}, {"pads", Integers{9, 9, 9, 9}}});
  check_convolution("Conv", "direct", {3, 21, 8, 7}, {57, 7, 2, 3}, {{"group", 3}});
}

TEST_P(Engines, WideImagesWithFewFiltersMatch) {
  check_convolution("Conv", "direct", {2, 3, 19, 61}, {21, 3, 5, 7},
                    {{"strides", Integers{2, 2}}, {"pads", Integers{7, 3, 2, 9}}});
  check_convolution("Conv", "direct", {1, 8, 1, 500}, {8, 8, 1, 7},
                    {{"dilations", Integers{1, 5}}, {"pads", Integers{0, 15, 0, 15}}});
  check_convolution("Conv", "direct", {1, 39, 7, 26}, {15, 13, 3, 3}, {{"group", 3}});
}

TEST_P(Engines, DepthwiseConvolutionMatches) {
  for (const int64_t channels : {1, 5, 16, 37}) {
    check_convolution("Conv", "depthwise", {2, channels, 9, 17}, {channels, 1, 3, 3},
                      {{"group", channels}, {"pads", Integers{1, 1, 1, 1}}});
    check_convolution("Conv", "depthwise", {1, channels, 11, 23}, {channels, 1, 5, 2},
                      {{"group", channels},
                       {"strides", Integers{2, 3}},
                       {"dilations", Integers{1, 2}},
                       {"pads", Integers{6, 4, 0, 5}}});
  }
}

TEST_P(Engines, DepthwiseWindowsThatSlideMatch) {
  for (const int64_t side : {3, 5, 7, 11}) {
    for (const int64_t stride : {1, 2}) {
      check_convolution("Conv", "depthwise", {1, 35, 4, side == 5 ? 14 : 15}, {35, 1, 3, side},
                        {{"group", 35},
                         {"strides", Integers{1, stride}},
                         {"pads", Integers{4, side / 2, 1, side / 2}}});
    }
  }
}

TEST_P(Engines, DepthwiseRowsThatAreCutMatch) {
  check_convolution("Conv", "depthwise", {2, 17, 1, 460}, {17, 1, 1, 9}, {{"group", 17}});
}

/// Expands, filters and projects, with one of the ends left out if it has no channels.
ModelBuilder separable(const Shape& image, int64_t wide, int64_t narrow, const char* activation,
                       Attributes window) {
  ModelBuilder builder;
  const auto convolve = [&](ValueId x, const Shape& weights, const Attributes& attributes) {
    return builder.node("Conv", {x, builder.weight(weights), builder.weight({weights[0]})},
                        attributes);
  };
  const auto activate = [&](ValueId x) {
    const ValueId result = builder.node(activation, {x});
    return std::string_view(activation) == "Sigmoid" ? builder.node("Mul", {x, result}) : result;
  };
  const ValueId input = builder.input(image);
  ValueId x = wide > 0 ? activate(convolve(input, {wide, image[1], 1, 1}, {})) : input;
  const int64_t channels = wide > 0 ? wide : image[1];
  window["group"] = channels;
  x = activate(convolve(x, {channels, 1, 5, 3}, window));
  x = narrow > 0 ? convolve(x, {narrow, channels, 1, 1}, {}) : x;
  builder.output(narrow == image[1] ? builder.node("Add", {x, input}) : x);
  return builder;
}

TEST_P(Engines, DepthwiseLayersMatchWhenFusedWithTheirNeighbours) {
  const Attributes same{{"pads", Integers{2, 1, 2, 1}}};
  const Attributes sparse{{"strides", Integers{7, 2}}, {"pads", Integers{9, 0, 8, 0}}};
  expect_plain_answer(separable({2, 3, 41, 67}, 50, 3, "Relu", same), "rows");
  expect_plain_answer(separable({1, 3, 79, 67}, 50, 0, "Sigmoid", sparse), "rows");
  expect_plain_answer(separable({1, 50, 79, 67}, 0, 7, "HardSwish", same), "rows");
}

TEST(SeparableConvolutions, NearMissesStayApart) {
  const auto is_fused = [](const ModelBuilder& builder) {
    return std::ranges::count(operators_of(*builder.load()), "tare.SeparableConv") > 0;
  };
  EXPECT_TRUE(is_fused(separable({1, 3, 90, 70}, 50, 4, "Relu", {})));
  EXPECT_FALSE(is_fused(separable({1, 3, 20, 20}, 50, 4, "Relu", {}))) << "it fits the cache";
  EXPECT_FALSE(is_fused(separable({1, 3, 90, 70}, 50, 4, "Tanh", {})));
  ModelBuilder shown = separable({1, 3, 90, 70}, 50, 0, "Relu", {});
  shown.output(shown.model().graph.nodes[1].outputs[0]);
  EXPECT_FALSE(is_fused(shown)) << "what lies between is read from outside";
}

TEST_P(Engines, NarrowGroupsMatch) {
  if (gemm_tile().lanes == 1) {
    GTEST_SKIP() << "no group is narrower than this target's vectors";
  }
  for (int64_t width = 2; width <= gemm_tile().lanes; width *= 2) {
    check_convolution("Conv", "grouped", {2, 32, 5, 9}, {32, width, 3, 3},
                      {{"group", 32 / width}, {"pads", Integers{1, 1, 1, 1}}});
    check_convolution("Conv", "grouped", {1, 16 + width, 3, 33}, {16 + width, width, 2, 6},
                      {{"group", 16 / width + 1}, {"strides", Integers{1, 2}}});
  }
}

TEST_P(Engines, WinogradConvolutionMatches) {
  // The larger tile's transforms magnify rounding errors about tenfold.
  for (const auto& [engine, tolerance] :
       {std::pair("winograd2", 3e-6), std::pair("winograd4", 3e-5)}) {
    const Attributes padded{{"pads", Integers{1, 1, 1, 1}}};
    check_convolution("Conv", engine, {1, 1, 1, 1}, {1, 1, 3, 3}, padded, tolerance);
    check_convolution("Conv", engine, {1, 19, 7, 9}, {70, 19, 3, 3}, padded, tolerance);
    check_convolution("Conv", engine, {3, 32, 21, 23}, {16, 32, 3, 3}, padded, tolerance);
    check_convolution("Conv", engine, {2, 5, 30, 41}, {3, 5, 3, 3},
                      {{"pads", Integers{0, 7, 2, 0}}}, tolerance);
    check_convolution("Conv", engine, {2, 16, 25, 31}, {16, 16, 3, 3},
                      {{"dilations", Integers{2, 3}}, {"pads", Integers{2, 3, 1, 0}}}, tolerance);
  }
}

TEST_P(Engines, TransposedConvolutionMatches) {
  const std::string op = "ConvTranspose";
  check_convolution(op, "direct", {3, 19, 7, 9}, {19, 67, 2, 2}, {{"strides", Integers{2, 2}}});
  check_convolution(op, "direct", {1, 6, 5, 4}, {6, 5, 4, 3},
                    {{"group", 2},
                     {"strides", Integers{3, 2}},
                     {"dilations", Integers{2, 2}},
                     {"pads", Integers{4, 1, 0, 2}},
                     {"output_padding", Integers{2, 1}}});
  check_convolution(op, "direct", {1, 70, 3, 3}, {70, 9, 3, 3}, {});
  check_convolution(op, "direct", {1, 3, 4, 5}, {3, 2, 7, 2},
                    {{"strides", Integers{4, 5}}, {"dilations", Integers{6, 3}}});
}

TEST_P(Engines, RoiAlignMatches) {
  ModelBuilder builder;
  const ValueId boxes = builder.node("Mul", {builder.input({9, 4}), builder.scalar(20)});
  builder.output(builder.node(
      "RoiAlign",
      {builder.input({2, 147, 12, 15}), boxes, builder.integers({0, 1, 0, 1, 1, 0, 0, 1, 1})},
      {{"output_height", 3},
       {"output_width", 5},
       {"coordinate_transformation_mode", "output_half_pixel"}}));
  expect_plain_answer(builder, "simd");
}

TEST_P(Engines, RoiAlignMatchesWhenABinReadsHundredsOfPixels) {
  ModelBuilder builder;
  Tensor boxes(DataType::float32, {2, 4});
  // The second runs backwards, and starts outside the image.
  std::ranges::copy(std::array{0.F, 0.F, 30.F, 20.F, 35.F, 24.F, 1.F, 2.F}, elements<float>(boxes));
  const ValueId images = builder.node("Abs", {builder.input({1, 19, 20, 30})});
  builder.output(builder.node("RoiAlign", {images, builder.input(boxes), builder.integers({0, 0})},
                              {{"output_width", 2}, {"sampling_ratio", 11}}));
  expect_plain_answer(builder, "simd");
}

TEST_P(Engines, NanPassesThroughAFusedActivation) {
  ModelBuilder builder;
  Tensor input(DataType::float32, {2, 1});
  input.values<float>()[0] = NAN;
  input.values<float>()[1] = 1;
  const ValueId product = builder.node("MatMul", {builder.input(input), builder.weight({1, 20})});
  builder.output(builder.node("Clip", {product, builder.scalar(0), builder.scalar(0.5)}));
  expect_plain_answer(builder, "packed");
}

INSTANTIATE_TEST_SUITE_P(Simd, Engines, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

}  // namespace
}  // namespace tare::internal
