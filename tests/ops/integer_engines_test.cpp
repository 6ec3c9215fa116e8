// The tuned engines for 8-bit integers have the bits of the plain ones, on every SIMD target.
#include <cstring>

#include "core/tensor/views.h"
#include "ops/quantized/integer_gemm.h"
#include "tests/ops/engines.h"

namespace tare::internal {
namespace {

class IntegerModel {
 public:
  IntegerModel(DataType activations, DataType weights)
      : activations_(activations), weights_(weights) {}

  /// Adds the product three times: with a result of int32, of floats and of bytes.
  void add(const std::string& op, const Shape& x, const Shape& w, const Attributes& attributes) {
    const Shape columns{op == "tare.IntegerConv" ? w[0] : w[w.rank() - 1]};
    const std::vector<ValueId> factors{
        builder_.input(bytes(activations_, x)), builder_.constant(bytes(weights_, w)), no_value,
        builder_.constant(bytes(activations_, {})), builder_.constant(bytes(weights_, columns))};
    builder_.output(builder_.node(op, factors, attributes));
    std::vector<ValueId> inputs = factors;
    inputs[2] = builder_.weight(columns);
    inputs.insert(inputs.end(), {builder_.scalar(0.003), builder_.weight(columns)});
    builder_.output(builder_.node(op, inputs, attributes));
    inputs.insert(inputs.end(), {builder_.scalar(0.7), builder_.constant(bytes(activations_, {}))});
    builder_.output(builder_.node(op, inputs, attributes));
  }

  void expect_plain_bits(const std::string& engine) const {
    const std::vector<Tensor> expected = builder_.run_plainly();
    for (const int threads : {1, 3}) {
      const auto program = builder_.load({{.threads = threads}, {engine}});
      for (const Node& node : program->model().graph.nodes) {
        EXPECT_TRUE(node.op == "tare.Reorder" || node.engine->name == engine) << node.name;
      }
      const std::vector<Tensor> actual = program->run(builder_.inputs());
      for (size_t index = 0; index < expected.size(); ++index) {
        EXPECT_EQ(
            std::memcmp(actual[index].data(), expected[index].data(), expected[index].byte_count()),
            0)
            << "output " << index << " of " << engine << " on " << threads << " threads";
      }
    }
  }

 private:
  Tensor bytes(DataType type, const Shape& shape) {
    Tensor tensor(type, shape);
    std::generate_n(elements<uint8_t>(tensor), tensor.element_count(),
                    [&] { return static_cast<uint8_t>(random_()); });
    return tensor;
  }

  DataType activations_;
  DataType weights_;
  ModelBuilder builder_;
  std::mt19937 random_{2};  // NOLINT(cert-*): the same in every run.
};

constexpr std::array signednesses{std::pair(DataType::uint8, DataType::int8),
                                  std::pair(DataType::int8, DataType::uint8)};

TEST_P(Engines, IntegerProductsAreExactAtEveryEdgeOfATile) {
  for (const auto& [activations, weights] : signednesses) {
    IntegerModel model(activations, weights);
    for (const auto& [rows, depth, columns] : {std::array<int64_t, 3>{1, 1, 1},
                                               {2, 64, 17},
                                               {3, 7, 35},
                                               {4, 130, 50},
                                               {11, 12, 64},
                                               {131, 45, 150}}) {
      model.add("tare.IntegerMatMul", {rows, depth}, {depth, columns}, {});
    }
    model.add("tare.IntegerConv", {2, 3, 17, 14}, {9, 3, 5, 3},
              {{"pads", Integers{2, 1, 2, 0}}, {"strides", Integers{2, 1}}});
    model.add("tare.IntegerConv", {1, 72, 6, 5}, {20, 72, 1, 1}, {{"strides", Integers{2, 2}}});
    model.add("tare.IntegerConv", {1, 8, 6, 5}, {6, 4, 1, 1}, {{"group", 2}});
    model.add("tare.IntegerConv", {2, 6, 7, 7}, {9, 2, 3, 2},
              {{"group", 3}, {"dilations", Integers{2, 3}}, {"pads", Integers{6, 5, 6, 5}}});
    model.expect_plain_bits("widening");
    if (has_vnni()) {
      model.expect_plain_bits("vnni");
    }
  }
}

TEST_P(Engines, IntegerDepthwiseIsExact) {
  for (const auto& [activations, weights] : signednesses) {
    IntegerModel model(activations, weights);
    for (const auto& [channels, kernel, stride, dilation] : {std::array<int64_t, 4>{3, 3, 1, 1},
                                                             {147, 3, 2, 1},
                                                             {16, 5, 1, 1},
                                                             {5, 7, 2, 1},
                                                             {21, 2, 3, 1},
                                                             {8, 3, 1, 2}}) {
      model.add("tare.IntegerConv", {2, channels, 6, 17}, {channels, 1, kernel, kernel},
                {{"group", channels},
                 {"strides", Integers{stride, stride}},
                 {"dilations", Integers{dilation, dilation}},
                 {"pads", Integers{3, 1, 1, 4}}});
    }
    model.add("tare.IntegerConv", {1, 2, 500}, {2, 1, 258}, {{"group", 2}});
    model.expect_plain_bits("depthwise");
  }
}

TEST_P(Engines, QuantizingWithSimdHasThePlainBits) {
  ModelBuilder builder;
  Tensor x(DataType::float32, {3, 67});
  float next = -150;
  std::ranges::generate(x.values<float>(), [&] { return next += 1.5F; });  // Half are ties.
  std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 1e20F}, x.values<float>().begin());
  for (const DataType type : {DataType::uint8, DataType::int8}) {
    const ValueId zero =
        builder.node("Cast", {builder.scalar(31)}, {{"to", static_cast<int64_t>(type)}});
    const ValueId steps =
        builder.node("QuantizeLinear", {builder.input(x), builder.scalar(1), zero});
    builder.output(builder.node("DequantizeLinear", {steps, builder.scalar(0.37), zero}));
  }
  expect_plain_answer(builder, "simd", std::numeric_limits<double>::min());
}

}  // namespace
}  // namespace tare::internal
