// One table of operator cases, on the CPU's plain engines and on CUDA. Every tensor has a block of
// its own, so the simulator's red zones, or compute-sanitizer, guard both of its ends.
#include <algorithm>

#include "core/base/byte_size.h"
#include "core/graph/ports.h"
#include "tests/cuda/cuda_test.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

class BlockForEachTensor final : public Allocator {
 public:
  void* allocate(const AllocationRequest& request) override {
    void* block = nullptr;
    return cudaMalloc(&block, request.bytes) == cudaSuccess ? block : nullptr;
  }
  void deallocate(void* pointer, const AllocationRequest& /*request*/) noexcept override {
    cudaFree(pointer);
  }
  AllocatorTraits traits() const override { return {.per_tensor = true}; }
};

/// Builds the cases of one row. Each is a graph of its own.
class Cases : public ModelBuilder {
 public:
  /// Whole numbers in (-bound, bound), so with many repeats.
  ValueId whole(const Shape& shape, int bound) {
    return cast(node("Mul", {input(shape), scalar(bound)}), DataType::int64);
  }
  ValueId flags(const Shape& shape) { return node("Greater", {input(shape), scalar(0.3)}); }
  ValueId cast(ValueId value, DataType type) {
    return node("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
  }
  /// Through an exact Conv, which leaves it channels-last.
  ValueId image(const Shape& shape) {
    Tensor ones(DataType::float32, {shape[1], 1, 1, 1});
    std::ranges::fill(ones.values<float>(), 1);
    return node("Conv", {input(shape), constant(ones)}, {{"group", shape[1]}});
  }

  /// Makes the node's outputs those of the model, as float32.
  void add(const std::string& op, std::vector<ValueId> inputs, Attributes attributes = {},
           int outputs = 1) {
    node(op, std::move(inputs), std::move(attributes));
    const size_t position = model().graph.nodes.size() - 1;
    for (int index = 0; index < outputs; ++index) {
      std::vector<ValueId>& results = model().graph.nodes[position].outputs;
      output(cast(index == 0 ? results[0] : results.emplace_back(model().add_value({})),
                  DataType::float32));
      labels.push_back(model().graph.nodes[position].name);
    }
  }

  std::vector<std::string> labels;
};

struct Row {
  const char* name;
  /// `n` is a size that the case uses for a batch or a count. It is also 0.
  void (*build)(Cases& cases, int64_t n);
  /// As a share of each output's largest value. Winograd's transforms magnify rounding tenfold.
  double tolerance = 3e-6;
};

void PrintTo(const Row& row, std::ostream* text) { *text << row.name; }

void unary(Cases& c, int64_t n) {
  for (const char* op :
       {"Abs",         "Ceil",      "Cos",     "Erf",       "Exp", "Floor", "Gelu",
        "HardSigmoid", "HardSwish", "IsNaN",   "LeakyRelu", "Log", "Neg",   "Reciprocal",
        "Relu",        "Round",     "Sigmoid", "Sign",      "Sin", "Sqrt",  "Tanh"}) {
    c.add(op, {c.input({n, 301})});
  }
  c.add("Gelu", {c.input({n, 9})}, {{"approximate", "tanh"}});
  c.add("Not", {c.flags({n, 9})});
  c.add("Clip", {c.image({n, 3, 4, 5}), c.scalar(-0.5), c.input(Shape())});
  for (const DataType type : AllTypes::values) {
    c.add("Identity", {c.cast(c.node("Mul", {c.input({n, 40}), c.scalar(300)}), type)});
  }
}

void binary(Cases& c, int64_t n) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Max", "Min", "Mod", "Equal", "Greater",
                         "GreaterOrEqual", "Less", "LessOrEqual"}) {
    c.add(op, {c.image({n, 3, 4, 5}), c.input({3, 1, 5})});
    c.add(op, {c.whole({n, 1, 7}, 9), c.integers({1, -1, 2, -3, 4, 5, -6})});
  }
  for (const char* op : {"And", "Or", "Xor"}) {
    c.add(op, {c.flags({n, 9}), c.flags({9})});
  }
  c.add("Sum", {c.input({n, 1}), c.input({5}), c.input({n, 5})});
  c.add("Pow", {c.input({n, 3}), c.integers({2, 3, 0})});
  c.add("Where", {c.flags({n, 1, 1, 5}), c.image({n, 3, 4, 5}), c.scalar(2)});
}

void rearranging(Cases& c, int64_t n) {
  c.add("Transpose", {c.input({n, 70, 131})}, {{"perm", Integers{0, 2, 1}}});
  c.add("Transpose", {c.whole({n, 3, 4, 5}, 99)});
  c.add("Slice", {c.image({n, 5, 6, 7}), c.integers({-1, 1}), c.integers({0, 99}),
                  c.integers({1, 3}), c.integers({-2, 3})});
  c.add("Concat", {c.image({n, 2, 3, 4}), c.input({n, 1, 3, 4}), c.input({n, 0, 3, 4})},
        {{"axis", 1}});
  c.add("Concat", {c.image({n, 4, 3, 4}), c.image({n, 8, 3, 4})}, {{"axis", 1}});
  std::vector<ValueId> parts;
  for (const int64_t width : {3, 0, 1, 4, 2, 7, 1, 1, 0, 5, 2}) {
    parts.push_back(c.flags({n, 2, width}));
  }
  c.add("Concat", parts, {{"axis", -1}});
  c.add("Transpose", {c.input({n, 5, 3, 8})}, {{"perm", Integers{0, 2, 1, 3}}});
  c.add("Slice", {c.input({n, 16}), c.integers({1}), c.integers({9}), c.integers({1})});
  c.add("Split", {c.image({n, 7, 3, 4}), c.integers({2, 0, 5})}, {{"axis", 1}}, 3);
  c.add("Expand", {c.flags({n, 1, 3}), c.integers({2, 1, 4, 1})});
  c.add("Tile", {c.input({n, 3}), c.integers({2, 300})});
  for (const char* mode : {"constant", "edge", "reflect", "wrap"}) {
    c.add("Pad", {c.image({n, 2, 4, 5}), c.integers({0, 0, 3, -1, 0, 1, 1, 6}), c.input(Shape())},
          {{"mode", mode}});
  }
  c.add("ConstantOfShape", {c.node("Shape", {c.input({n, 999})})},
        {{"value", c.model().constant(c.integers({7}))}});
  c.add("Range", {c.scalar(-3), c.scalar(static_cast<double>(n) * 400), c.scalar(0.04)});
}

void indexing(Cases& c, int64_t n) {
  c.add("Gather", {c.input({3, 6, 5}), c.whole({n, 4}, 6)}, {{"axis", 1}});
  c.add("GatherElements", {c.input({4, 6, 5}), c.cast(c.whole({n, 9, 2}, 6), DataType::int32)},
        {{"axis", 1}});
  c.add("GatherND", {c.input({3, 5, 5, 2}), c.whole({3, n, 2}, 5)}, {{"batch_dims", 1}});
  for (const char* reduction : {"none", "add", "mul", "max", "min"}) {
    c.add("ScatterElements", {c.input({4, 6}), c.whole({n, 90}, 6), c.input({n, 90})},
          {{"axis", 1}, {"reduction", reduction}});
    c.add("ScatterElements",
          {c.input({6, 3, 5}), c.node("Expand", {c.whole({4 * n, 1, 1}, 6), c.integers({1, 3, 5})}),
           c.input({4 * n, 3, 5})},
          {{"reduction", reduction}});
    c.add("ScatterND", {c.input({4, 4, 3}), c.whole({n, 9, 2}, 4), c.input({n, 9, 3})},
          {{"reduction", reduction}});
  }
  c.add("NonZero", {c.flags({n, 50, 41})});
  c.add("NonZero", {c.node("Mul", {c.input({7}), c.scalar(0)})});
}

void reducing(Cases& c, int64_t n) {
  for (const char* op :
       {"ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"}) {
    c.add(op, {c.image({n, 5, 3, 30}), c.integers({0, 2, 3})});
    c.add(op, {c.whole({n, 3, 4}, 5), c.integers({1})}, {{"keepdims", 0}});
    c.add(op, {c.input({2, n, 3001}), c.integers({1, 2})});
  }
  c.add("GlobalAveragePool", {c.image({n, 33, 7, 7})});
  c.add("GlobalMaxPool", {c.input({n, 3, 99})});
}

void ranking(Cases& c, int64_t n) {
  for (const int flag : {0, 1}) {
    c.add("TopK", {c.node("Sqrt", {c.input({n, 700})}), c.integers({400})}, {{"largest", flag}}, 2);
    c.add("TopK", {c.whole({n, 70, 3}, 5), c.integers({9})}, {{"largest", flag}, {"axis", 1}}, 2);
    c.add("ArgMax", {c.whole({n, 5, 3}, 3)}, {{"axis", 1}, {"select_last_index", flag}});
    c.add("ArgMin", {c.node("Log", {c.input({n, 2100})})},
          {{"axis", 1}, {"select_last_index", flag}});
  }
}

void normalizing(Cases& c, int64_t n) {
  for (const int64_t length : {1, 77, 2100}) {
    c.add("Softmax", {c.input({n, length})});
    c.add("LogSoftmax", {c.input({n, length, 2})}, {{"axis", 1}});
    c.add("LayerNormalization", {c.input({n, 2, length}), c.weight({length}), c.weight({2, 1})}, {},
          3);
  }
  c.add("BatchNormalization", {c.input({n, 3, 5}), c.weight({3}), c.weight({3}), c.weight({3}),
                               c.node("Exp", {c.weight({3})})});
}

void products(Cases& c, int64_t n) {
  c.add("Relu",
        {c.node("Add", {c.node("Add", {c.node("MatMul", {c.input({2, n, 19}), c.weight({19, 23})}),
                                       c.weight({23})}),
                        c.input({2, n, 23})})});
  c.add("MatMul", {c.input({2, 3, 5, n}), c.input({2, 3, n, 7})});
  c.add("MatMul", {c.input({n, 1, 5, 6}), c.input({2, 6, 7})});
  c.add("Add", {c.node("MatMul", {c.input({40, 50}), c.input({n, 50, 60})}), c.input({n, 40, 60})});
  c.add("Relu", {c.node("MatMul", {c.node("Sqrt", {c.input({n, 1})}), c.weight({1, 8})})});
  c.add("MatMul", {c.input({n, 6}), c.input({6})});
  c.add("Gemm", {c.input({n, 5}), c.weight({n, 7}), c.input({5, 1})},
        {{"transA", 1}, {"alpha", 2.0F}, {"beta", -1.0F}});
  c.add("Gelu",
        {c.node("Gemm", {c.input({n, 5}), c.weight({7, 5}), c.weight({7})}, {{"transB", 1}})});
}

void convolutions(Cases& c, int64_t n) {
  const auto fused = [&](const char* op, const Shape& input, const Shape& weights,
                         const Attributes& attributes, const Shape& output) {
    const ValueId result =
        c.node(op, {c.input(input), c.weight(weights), c.weight({output[1]})}, attributes);
    c.add("Relu", {c.node("Add", {result, c.input(output)})});
  };
  fused("Conv", {n, 5, 4, 3}, {7, 5, 1, 1}, {}, {n, 7, 4, 3});
  fused("Conv", {n, 6, 4, 3}, {4, 3, 1, 1}, {{"group", 2}}, {n, 4, 4, 3});
  fused("Conv", {n, 6, 9, 8}, {4, 3, 3, 2},
        {{"group", 2},
         {"strides", Integers{2, 1}},
         {"dilations", Integers{1, 2}},
         {"pads", Integers{1, 2, 0, 1}}},
        {n, 4, 4, 9});
  fused("Conv", {n, 5, 7, 6}, {5, 1, 3, 3}, {{"group", 5}, {"pads", Integers{1, 1, 1, 1}}},
        {n, 5, 7, 6});
  fused("Conv", {n, 8, 7, 6}, {8, 1, 3, 3},
        {{"group", 8}, {"pads", Integers{2, 1, 1, 3}}, {"dilations", Integers{1, 2}}},
        {n, 8, 8, 6});
  fused("Conv", {n, 8, 7, 6}, {12, 4, 2, 3}, {{"group", 2}, {"pads", Integers{1, 1, 0, 0}}},
        {n, 12, 7, 5});
  fused("ConvTranspose", {n, 3, 3, 5}, {3, 8, 2, 2}, {{"strides", Integers{2, 2}}}, {n, 8, 6, 10});
  fused("ConvTranspose", {n, 4, 3, 5}, {4, 3, 3, 2},
        {{"group", 2}, {"strides", Integers{2, 3}}, {"pads", Integers{1, 0, 0, 1}}}, {n, 6, 6, 13});
  c.add("Conv", {c.input({n, 3, 6, 6}), c.input({2, 3, 2, 2})}, {{"kernel_shape", Integers{2, 2}}});
}

void groups(Cases& c, int64_t n) {
  const auto grouped = [&](const char* op, int64_t count, int64_t channels, int64_t filters,
                           int64_t side, Attributes attributes = {}) {
    attributes["group"] = count;
    const Shape weights = op == std::string_view("Conv")
                              ? Shape{count * filters, channels, side, side}
                              : Shape{count * channels, filters, side, side};
    const auto convolved = [&] {
      return c.node(
          op,
          {c.input({n, count * channels, 6, 7}), c.weight(weights), c.weight({count * filters})},
          attributes);
    };
    c.add("Relu", {c.node("Add", {convolved(), convolved()})});
  };
  const Attributes uneven{
      {"strides", Integers{1, 2}}, {"dilations", Integers{2, 1}}, {"pads", Integers{3, 1, 0, 2}}};
  for (const char* op : {"Conv", "ConvTranspose"}) {
    for (const int64_t channels : {1, 8, 33, 36}) {
      for (const int64_t filters : {2, 8}) {
        grouped(op, 3, channels, filters, 1);
        grouped(op, 3, channels, filters, 3, uneven);
      }
    }
  }
}

void winograd(Cases& c, int64_t n) {
  const ValueId result =
      c.node("Conv", {c.input({n, 17, 9, 11}), c.weight({19, 17, 3, 3}), c.weight({19})},
             {{"pads", Integers{1, 0, 1, 2}}});
  c.add("Relu", {c.node("Add", {result, c.input({n, 19, 9, 11})})});
}

void pooling(Cases& c, int64_t n) {
  Attributes window{{"kernel_shape", Integers{3, 2}},
                    {"strides", Integers{2, 3}},
                    {"pads", Integers{1, 0, 1, 1}},
                    {"ceil_mode", 1}};
  c.add("MaxPool", {c.image({n, 3, 8, 9})}, window, 2);
  c.add("AveragePool", {c.input({n, 3, 8, 9})}, window);
  c.add("MaxPool", {c.node("Sqrt", {c.image({n, 8, 8, 9})})}, window);
  c.add("MaxPool", {c.image({n, 8, 8, 9})}, window);
  c.add("AveragePool", {c.image({n, 8, 8, 9})}, window);
  window["count_include_pad"] = 1;
  c.add("AveragePool", {c.image({n, 3, 8, 9})}, window);
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    c.add("Resize", {c.image({n, 3, 8, 9}), no_value, no_value, c.integers({n, 3, 13, 4})},
          {{"mode", mode}, {"antialias", 1}});
  }
}

void detecting(Cases& c, int64_t n) {
  for (const char* mode : {"avg", "max"}) {
    const ValueId boxes = c.node("Mul", {c.input({3 * n, 4}), c.scalar(12)});
    c.add("RoiAlign", {c.input({2, 5, 9, 8}), boxes, c.node("Abs", {c.whole({3 * n}, 2)})},
          {{"mode", mode}, {"output_height", 2}, {"output_width", 3}});
  }
  const auto tied_scores = [&] { return c.cast(c.whole({2, 2, 200 * n}, 50), DataType::float32); };
  c.add("NonMaxSuppression",
        {c.input({2, 200 * n, 4}), tied_scores(), c.integers({999}), c.scalar(0.6)});
  c.add("NonMaxSuppression",
        {c.input({2, 200 * n, 4}), tied_scores(), c.integers({20}), c.scalar(0.2), c.scalar(9)},
        {{"center_point_box", 1}});
}

class Operators : public CudaTest, public testing::WithParamInterface<Row> {};

TEST_P(Operators, MatchTheCpu) {
  const Registration guarded =
      register_instance("guarded", std::make_shared<BlockForEachTensor>(), 50, MemoryKind::device);
  for_each_ordering([] {
    for (const int64_t n : {3, 0}) {
      Cases cases;
      GetParam().build(cases, n);
      const std::vector<Tensor> expected = cases.run_plainly();
      const auto program = cases.load({{.device = gpu}});
      EXPECT_THAT(program->cpu_fallbacks(), testing::IsEmpty());
      const std::vector<Tensor> actual = program->run(cases.inputs());
      const std::vector<Tensor> again = program->run(cases.inputs());
      for (size_t index = 0; index < expected.size(); ++index) {
        EXPECT_LT(relative_error({actual[index]}, {expected[index]}), GetParam().tolerance)
            << cases.labels[index] << " with n = " << n;
        EXPECT_EQ(relative_error({again[index]}, {actual[index]}), 0) << cases.labels[index];
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Table, Operators,
                         testing::Values(Row{"unary", unary}, Row{"binary", binary},
                                         Row{"rearranging", rearranging}, Row{"indexing", indexing},
                                         Row{"reducing", reducing}, Row{"ranking", ranking},
                                         Row{"normalizing", normalizing}, Row{"products", products},
                                         Row{"convolutions", convolutions}, Row{"groups", groups},
                                         Row{"winograd", winograd, 3e-5}, Row{"pooling", pooling},
                                         Row{"detecting", detecting}),
                         testing::PrintToStringParamName());

using LargeOperators = CudaTest;

TEST_F(LargeOperators, ConvolutionsWorkInPiecesOfABoundedWorkspace) {
  ModelBuilder builder;
  const ValueId image = builder.input({2, 16, 370, 370});
  builder.output(builder.node("Conv", {image, builder.weight({16, 16, 3, 3})}));
  builder.output(builder.node("Conv", {image, builder.weight({2, 16, 2, 2})}));
  builder.output(builder.node("ConvTranspose", {image, builder.weight({16, 2, 6, 6})},
                              {{"pads", Integers{2, 1, 0, 0}}}));
  const auto program = builder.load({{.device = gpu}});
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-5);
  EXPECT_LT(program->memory().usage().peak_bytes, 140 << 20U);
}

TEST_F(LargeOperators, MoreGroupsTakeNoMoreLaunches) {
  const auto launches = [](const char* op, int64_t count, int64_t channels, int64_t side) {
    ModelBuilder builder;
    builder.output(builder.node(op,
                                {builder.input({1, count * channels, 7, 7}),
                                 builder.weight({count * channels, channels, side, side})},
                                {{"group", count}}));
    StreamCounts counts;
    builder.load({{.device = gpu}})->run(builder.inputs(), {}, {.counts = &counts});
    return counts.launches - 2;  // Without the changes of layout.
  };
  for (const int64_t count : {2, 32}) {
    EXPECT_EQ(launches("Conv", count, 4, 3), 1);
    EXPECT_EQ(launches("Conv", count, 40, 1), 2);
    EXPECT_EQ(launches("Conv", count, 40, 3), 3);
    EXPECT_EQ(launches("ConvTranspose", count, 4, 3), 2);
  }
}

TEST_F(LargeOperators, GroupsWorkInPiecesWhenMemoryIsShort) {
  const auto check = [](const char* op, const Shape& input, const Shape& weights) {
    ModelBuilder builder;
    builder.output(builder.node(op, {builder.input(input), builder.weight(weights)},
                                {{"group", 2}, {"pads", Integers(4, weights[2] / 2)}}));
    const MemoryPlan roomy = builder.load({{.device = gpu}})->plan(shapes_of(builder.inputs()));
    const auto program =
        builder.load({{.device = gpu, .memory_limit = roomy.total_bytes - 2 * mebibyte}});
    EXPECT_THAT(program->lean_nodes(), testing::SizeIs(1));
    EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-6);
  };
  check("Conv", {2, 72, 40, 41}, {8, 36, 3, 3});
  check("Conv", {2, 72, 60, 61}, {320, 36, 1, 1});
  check("ConvTranspose", {2, 4, 60, 61}, {4, 8, 5, 5});
}

TEST_F(LargeOperators, CastsOfSixteenBitFloatsRoundAsOnTheCpu) {
  // Each bfloat16, and the floats at and beside each tie of both types.
  Tensor floats(DataType::float32, {1 << 20, 3});
  for (uint32_t index = 0; index < floats.element_count(); ++index) {
    elements<float>(floats)[index] = std::bit_cast<float>((index / 3 << 12U) + index % 3 - 1);
  }
  Cases cases;
  const ValueId x = cases.input(floats);
  cases.add("Identity", {cases.cast(x, DataType::float16)});
  cases.add("Identity", {cases.cast(x, DataType::bfloat16)});
  const std::vector<Tensor> expected = cases.run_plainly();
  EXPECT_EQ(relative_error(cases.run({{.device = gpu, .optimize = false}}), expected), 0);
}

TEST_F(LargeOperators, SuppressionCarriesKeptBoxesFromRoundToRound) {
  Cases cases;
  const auto small_boxes = [&](int64_t count) {
    Tensor scale(DataType::float32, {4});
    std::ranges::copy(std::array{9.0F, 9.0F, 1.0F, 1.0F}, elements<float>(scale));
    return cases.node("Mul",
                      {cases.node("Abs", {cases.input({1, count, 4})}), cases.constant(scale)});
  };
  cases.add(
      "NonMaxSuppression",
      {small_boxes(7000), cases.input({1, 1, 7000}), cases.integers({9999}), cases.scalar(0.1)},
      {{"center_point_box", 1}});
  cases.add("NonMaxSuppression",
            {small_boxes(1100), cases.input({1, 70, 1100}), cases.integers({400}),
             cases.scalar(0.1), cases.scalar(-0.8)},
            {{"center_point_box", 1}});
  EXPECT_EQ(relative_error(cases.run({{.device = gpu}}), cases.run()), 0);
}

TEST_F(LargeOperators, SuppressionFollowsAChainThatIsLongerThanItsSweeps) {
  // Each box overlaps only its neighbours, and the scores fall, so every other one is kept.
  constexpr int64_t count = 1500;
  for_each_ordering([&] {
    Tensor boxes(DataType::float32, {1, count, 4});
    Tensor scores(DataType::float32, {1, 1, count});
    for (int64_t index = 0; index < count; ++index) {
      const auto left = static_cast<float>(index);
      std::ranges::copy(std::array{0.0F, left, 1.0F, left + 2}, elements<float>(boxes) + 4 * index);
      elements<float>(scores)[index] = -left;
    }
    for (const int64_t limit : {count, int64_t{333}}) {
      Cases cases;
      cases.add("NonMaxSuppression", {cases.input(boxes), cases.input(scores),
                                      cases.integers({limit}), cases.scalar(0.3)});
      const Tensor kept = cases.run({{.device = gpu}}).front();
      ASSERT_EQ(kept.shape(), Shape({std::min(limit, count / 2), 3}));
      for (int64_t row = 0; row < kept.shape()[0]; ++row) {
        ASSERT_EQ(kept.values<float>()[3 * row + 2], 2 * row);
      }
    }
  });
}

TEST_F(LargeOperators, ProductsTakeOddOffsetsAndLongBatchesWithAndWithoutTf32) {
  ModelBuilder builder;
  const ValueId grouped = builder.node(
      "Conv",
      {builder.input({2, 195, 24, 24}), builder.weight({201, 65, 1, 1}), builder.weight({201})},
      {{"group", 3}});
  builder.output(builder.node("Add", {grouped, builder.input({2, 201, 24, 24})}));
  builder.output(
      builder.node("MatMul", {builder.input({70000, 2, 3}), builder.input({70000, 3, 2})}));
  const std::vector<Tensor> expected = builder.run();
  EXPECT_LT(relative_error(builder.run({{.device = gpu}}), expected), 3e-6);
  EXPECT_LT(relative_error(builder.run({{.device = gpu, .allow_tf32 = true}}), expected), 2e-3);
}

TEST_F(LargeOperators, ProductsTakeMillionsOfRows) {
  constexpr int64_t rows = (int64_t{1} << 22U) + 3;
  ModelBuilder builder;
  const ValueId column = builder.input({rows, 1});
  builder.output(
      builder.node("Add", {builder.node("MatMul", {column, builder.weight({1, 1})}), column}));
  EXPECT_LT(relative_error(builder.run({{.device = gpu}}), builder.run()), 3e-6);
}

TEST_F(LargeOperators, ACallersTensorNeedNotBeAligned) {
  ModelBuilder builder;
  const ValueId x = builder.input({256, 256});
  builder.output(builder.node("MatMul", {x, builder.weight({256, 256})}));
  builder.output(builder.node("Concat", {x, x}, {{"axis", 1}}));
  const std::vector<Tensor> expected = builder.run();
  const Tensor& input = builder.inputs().begin()->second;

  ModelBuilder shifter;
  shifter.output(shifter.node(
      "Concat", {shifter.input({1}), shifter.input(view_as(input, {input.element_count()}))},
      {{"axis", 0}}));
  const Tensor shifted =
      shifter.load({{.device = gpu}})->run(shifter.inputs(), {.outputs_on_device = true}).front();
  const TensorMap inputs{{"input0", view_as(shifted, input.shape(), Layout::row_major, 1)}};
  EXPECT_LT(relative_error(builder.load({{.device = gpu}})->run(inputs), expected), 3e-6);
  EXPECT_LT(
      relative_error(builder.load({{.device = gpu, .allow_tf32 = true}})->run(inputs), expected),
      2e-3);
}

}  // namespace
}  // namespace tare::internal
