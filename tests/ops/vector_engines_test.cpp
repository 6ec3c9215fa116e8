// The SIMD elementwise operators, pools, reductions and norms against the plain ones.
#include <cmath>

#include "tests/ops/engines.h"

namespace tare::internal {
namespace {

/// Every special value and a sweep of sizes, in an order that `turn` decides.
Tensor awkward_numbers(int turn) {
  std::vector<float> numbers{0,    -0.0F, 1,    -1,  2,        3,        -3,
                             0.5F, -0.5F, 2.5F, NAN, INFINITY, -INFINITY};
  for (int power = -24; power < 12; ++power) {
    for (const float factor : {1.1F, -1.37F, 1.83F}) {
      numbers.push_back(std::ldexp(factor, power));
    }
  }
  std::ranges::rotate(numbers, numbers.begin() + turn);
  Tensor tensor(DataType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, elements<float>(tensor));
  return tensor;
}

/// Each element by itself, since their sizes differ so much.
void expect_each_element(const ModelBuilder& builder) {
  const Tensor actual = builder.run().front();
  const Tensor expected = builder.run_plainly().front();
  for (int64_t index = 0; index < expected.element_count(); ++index) {
    const auto wanted = element_as<float>(expected, index);
    const auto got = element_as<float>(actual, index);
    if (std::isfinite(wanted)) {
      EXPECT_NEAR(got, wanted, 1e-6 * std::abs(wanted) + 6e-7) << "element " << index;
    } else {
      EXPECT_TRUE(got == wanted || (std::isnan(got) && std::isnan(wanted))) << "element " << index;
    }
  }
}

TEST_P(Engines, UnaryOperatorsMatchOnEveryKindOfNumber) {
  for (const char* op :
       {"Abs",   "Atan",     "Ceil",        "Celu",      "Cos",   "Elu",   "Erf",       "Exp",
        "Floor", "Gelu",     "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Log",
        "Mish",  "Neg",      "Reciprocal",  "Relu",      "Round", "Selu",  "Sigmoid",   "Sign",
        "Sin",   "Softplus", "Softsign",    "Sqrt",      "Tanh"}) {
    SCOPED_TRACE(op);
    ModelBuilder builder;
    builder.output(builder.node(op, {builder.input(awkward_numbers(0))}));
    expect_each_element(builder);
  }
  ModelBuilder builder;
  builder.output(
      builder.node("Gelu", {builder.input(awkward_numbers(0))}, {{"approximate", "tanh"}}));
  expect_each_element(builder);
}

TEST_P(Engines, BinaryOperatorsMatchOnEveryPairOfNumbers) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "PRelu", "Pow", "Equal",
                         "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    SCOPED_TRACE(op);
    ModelBuilder builder;
    const ValueId column =
        builder.node("Unsqueeze", {builder.input(awkward_numbers(5)), builder.integers({1})});
    builder.output(builder.node(op, {builder.input(awkward_numbers(0)), column}));
    expect_each_element(builder);
  }
}

ValueId normalised(ModelBuilder& builder, ValueId x, int64_t channels) {
  const Shape each{channels};
  return builder.node("BatchNormalization",
                      {x, builder.weight(each), builder.weight(each), builder.weight(each),
                       builder.node("Exp", {builder.weight(each)})});
}

TEST_P(Engines, ChainsMatchAcrossPatchesAndLayouts) {
  for (const Shape& shape : {Shape{2, 3, 37, 41}, Shape{3, 50, 5, 7}, Shape{1, 1100, 2, 3}}) {
    in_both_layouts(shape, [&](ModelBuilder& builder, ValueId x) {
      const ValueId other = builder.input(shape);
      const ValueId scales = builder.input({shape[0], shape[1], 1, 1});
      const ValueId is_low = builder.node("Less", {builder.input({shape[3]}), builder.scalar(0)});
      const ValueId normal =
          normalised(builder, builder.node("Concat", {x, x}, {{"axis", 0}}), shape[1]);
      builder.output(builder.node("Relu", {normal}));
      const ValueId gated = builder.node("Mul", {x, builder.node("Sigmoid", {x})});
      const ValueId chosen =
          builder.node("Where", {is_low, builder.node("Sub", {other, gated}), gated});
      builder.output(
          builder.node("Div", {builder.node("Mul", {scales, chosen}), builder.scalar(3)}));
      expect_plain_answer(builder, "simd");
    });
  }
}

TEST_P(Engines, ABatchNormMayHaveOneConstantForSeveralStatistics) {
  in_both_layouts({2, 5, 9, 9}, [](ModelBuilder& builder, ValueId x) {
    const ValueId all = builder.node("Exp", {builder.weight({5})});
    builder.output(builder.node("BatchNormalization", {x, all, all, all, all}));
    builder.output(
        builder.node("Abs", {builder.node("BatchNormalization", {x, all, all, all, all})}));
    expect_plain_answer(builder, "simd");
  });
}

TEST_P(Engines, RowFunctionsMatch) {
  for (const int64_t length : {2, 15, 16, 131}) {
    for (const std::string op : {"Softmax", "LogSoftmax", "LayerNormalization"}) {
      SCOPED_TRACE(op + std::to_string(length));
      ModelBuilder builder;
      std::vector<ValueId> inputs{
          builder.node("Mul", {builder.input({5, length}), builder.scalar(6)})};
      if (op == "LayerNormalization") {
        inputs.insert(inputs.end(), {builder.weight({length}), builder.weight({length})});
      }
      builder.output(builder.node(op, inputs));
      expect_plain_answer(builder, "simd");
    }
  }
}

TEST_P(Engines, SoftmaxMatchesAlongAnOuterAxis) {
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    ModelBuilder builder;
    const ValueId scores = builder.node("Mul", {builder.input({3, 7, 13, 41}), builder.scalar(6)});
    builder.output(builder.node(op, {scores}, {{"axis", 1}}));
    expect_plain_answer(builder, "simd");
  }
}

TEST_P(Engines, ReductionsMatchAlongAnyAxes) {
  in_both_layouts({2, 21, 37, 35}, [](ModelBuilder& builder, ValueId x) {
    for (const char* op : {"ReduceMean", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMin"}) {
      for (const Integers& axes : {Integers{1}, {3}, {2, 3}, {0, 2}, {0, 1, 2, 3}}) {
        builder.output(builder.node(op, {x, builder.integers(axes)}));
      }
    }
    expect_plain_answer(builder, "simd");
  });
}

TEST_P(Engines, PoolsMatch) {
  const std::vector<Attributes> windows{
      {{"kernel_shape", Integers{3, 3}},
       {"strides", Integers{2, 2}},
       {"pads", Integers{1, 1, 1, 1}}},
      {{"kernel_shape", Integers{2, 3}}, {"strides", Integers{1, 3}}, {"ceil_mode", 1}},
      {{"kernel_shape", Integers{1, 5}},
       {"dilations", Integers{1, 2}},
       {"pads", Integers{0, 4, 0, 3}}}};
  for (const Shape& shape : {Shape{2, 70, 5, 12}, Shape{1, 2, 3, 1100}}) {
    in_both_layouts(shape, [&](ModelBuilder& builder, ValueId x) {
      for (const Attributes& window : windows) {
        builder.output(builder.node("MaxPool", {x}, window));
        builder.output(builder.node("AveragePool", {x}, window));
      }
      expect_plain_answer(builder, "simd");
    });
  }
}

TEST_P(Engines, NanWinsInPoolsAndReductions) {
  ModelBuilder builder;
  Tensor input(DataType::float32, {1, 2, 3, 70});
  std::ranges::fill(input.values<float>(), 1);
  input.values<float>()[73] = NAN;
  const ValueId x = builder.input(input);
  builder.output(builder.node("MaxPool", {x}, {{"kernel_shape", Integers{3, 3}}}));
  for (const int64_t axis : {2, 3}) {
    builder.output(builder.node("ReduceMax", {x, builder.integers({axis})}));
    builder.output(builder.node("ReduceMin", {x, builder.integers({axis})}));
  }
  expect_plain_answer(builder, "simd");
}

TEST_P(Engines, NormsOfGroupsMatchWhateverTheirMean) {
  for (const Shape& shape : {Shape{2, 18, 17, 19}, Shape{1, 6, 5000}}) {
    in_both_layouts(shape, [&](ModelBuilder& builder, ValueId x) {
      const std::vector inputs{builder.node("Add", {x, builder.scalar(2)}),
                               builder.weight({shape[1]}), builder.weight({shape[1]})};
      builder.output(builder.node("InstanceNormalization", inputs));
      const ValueId normal = builder.node("GroupNormalization", inputs, {{"num_groups", 3}});
      builder.output(builder.node("HardSwish", {normal}));
      expect_plain_answer(builder, "simd");
    });
  }
}

TEST_P(Engines, ResizeMatches) {
  for (const char* mode : {"linear", "cubic"}) {
    in_both_layouts({2, 19, 5, 9}, [&](ModelBuilder& builder, ValueId x) {
      builder.output(builder.node(
          "Resize", {x, no_value, no_value, builder.integers({2, 19, 13, 20})}, {{"mode", mode}}));
      expect_plain_answer(builder, "filtered");
    });
  }
}

}  // namespace
}  // namespace tare::internal
