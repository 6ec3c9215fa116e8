// Users' operators and kernels, through the public registry.
#include "tare/op.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

using testing::Each;
using testing::ElementsAre;

/// Fills every output with one value, by way of its scratch.
class Filler final : public CustomKernel {
 public:
  explicit Filler(float value) : value_(value) {}

  uint64_t scratch_bytes(std::span<const Tensor> /*inputs*/) const override { return 1000; }

  void run(const KernelCall& call) const override {
    ASSERT_EQ(call.scratch.size(), 1000);
    std::ranges::fill(call.scratch, std::byte{1});
    for (Tensor& output : call.outputs) {
      ASSERT_EQ(output.layout(), Layout::row_major);
      std::ranges::fill(output.values<float>(), value_);
    }
  }

 private:
  float value_;
};

KernelEntry filler(const std::string& op, int priority) {
  return {.op = op,
          .name = fmt::format("filler{}", priority),
          .priority = priority,
          .create = [priority](const NodeInfo&) { return std::make_unique<Filler>(priority); }};
}

ModelBuilder one_node(const std::string& op) {
  ModelBuilder builder;
  builder.output(builder.node(op, {builder.input({2, 3})}));
  return builder;
}

TEST(CustomOperators, TheHighestPriorityWinsAndTheRunnerUpComesBack) {
  const ModelBuilder builder = one_node("Abs");
  const std::vector<Tensor> built_in = builder.run();
  const Registration loser = register_kernel(filler("Abs", -1));
  Registration second = register_kernel(filler("Abs", 50));
  Registration first = register_kernel(filler("Abs", 60));
  const auto loaded_earlier = builder.load();
  first.reset();
  EXPECT_THAT(loaded_earlier->run(builder.inputs())[0].values<float>(), Each(60));
  EXPECT_THAT(builder.run()[0].values<float>(), Each(50));
  second.reset();
  EXPECT_EQ(relative_error(builder.run(), built_in), 0);
}

TEST(CustomOperators, AKernelThatRefusesLeavesTheNodeToTheNext) {
  const ModelBuilder builder = one_node("Abs");
  const std::vector<Tensor> built_in = builder.run();
  KernelEntry entry = filler("Abs", 50);
  entry.refusal = [](const NodeInfo& node, std::span<const DataType> types) {
    EXPECT_EQ(node.name, "Abs0");
    EXPECT_THAT(types, ElementsAre(DataType::float32));
    return "not today";
  };
  const Registration registration = register_kernel(entry);
  EXPECT_EQ(relative_error(builder.run(), built_in), 0);
}

TEST(CustomOperators, AKernelMayWriteTrueAsAByteOfOnes) {
  class AllOnes final : public CustomKernel {
    void run(const KernelCall& call) const override {
      std::memset(call.outputs[0].data(), 255, call.outputs[0].byte_count());
    }
  };
  const Registration registration =
      register_kernel({.op = "IsNaN", .name = "ones", .create = [](const NodeInfo&) {
                         return std::make_unique<AllOnes>();
                       }});
  ModelBuilder builder;
  builder.output(
      builder.node("Cast", {builder.node("IsNaN", {builder.input({2, 3})})}, {{"to", int64_t{1}}}));
  EXPECT_THAT(builder.run()[0].values<float>(), Each(1));
}

TEST(CustomOperators, NoPassTakesAnOverriddenNodeAway) {
  for (const std::string op : {"Add", "Mul", "Relu", "Neg"}) {
    ModelBuilder builder;
    const ValueId weights = builder.node("Neg", {builder.weight({4, 4, 1, 1})});
    const ValueId features = builder.node("Conv", {builder.input({1, 4, 3, 3}), weights});
    const ValueId scaled = builder.node("Mul", {features, builder.weight({4, 1, 1})});
    builder.output(
        builder.node("Relu", {builder.node("Add", {scaled, builder.weight({4, 1, 1})})}));
    EXPECT_THAT(operators_of(*builder.load()), ElementsAre("Conv"));
    const Registration registration = register_kernel(filler(op, 50));
    EXPECT_THAT(operators_of(*builder.load()), testing::Contains(op));
  }
}

TEST(CustomOperators, ADefinitionsRulesGiveTheTypesAndShapesAndOutliveItsRegistration) {
  ModelBuilder builder;
  builder.output(builder.node("com.example.Fill", {builder.input({1}), builder.integers({2, 5})}));
  Registration definition =
      register_operator({.op = "com.example.Fill",
                         .optional_inputs = 2,
                         .outputs = 2,
                         .shape_inputs = {1},
                         .output_shapes = [](const NodeInfo&, std::span<const Tensor> inputs) {
                           return std::vector{Shape(inputs[1].values<int64_t>()), Shape{1}};
                         }});
  Registration kernel = register_kernel(filler("com.example.Fill", 7));
  const auto program = builder.load();
  definition.reset();
  kernel.reset();
  const Tensor result = program->run(builder.inputs())[0];
  EXPECT_EQ(result.shape(), Shape({2, 5}));
  EXPECT_THAT(result.values<float>(), Each(7));
  EXPECT_TRUE(program->plan({{"input0", {1}}}).exact);
  EXPECT_THAT([&] { builder.load(); },
              fails_with(ErrorCode::unsupported, "lacks: com.example.Fill"));
}

TEST(CustomOperators, ADefinitionOutranksOneOfTaresOwnAndItsKernels) {
  for (const std::string op : {"Abs", "Hardmax"}) {
    const ModelBuilder builder = one_node(op);
    const Registration definition = register_operator({.op = op});
    EXPECT_THAT([&] { builder.load(); }, fails_with(ErrorCode::unsupported, op + "0"));
    const Registration kernel = register_kernel(filler(op, -5));
    EXPECT_THAT(builder.run()[0].values<float>(), Each(-5));
  }
}

TEST(CustomOperators, AKernelThatOutranksThePlainEngineOutranksItsRefinementToo) {
  const Registration kernel = register_kernel(filler("Abs", 1));
  EXPECT_THAT(one_node("Abs").run()[0].values<float>(), Each(1));
}

TEST(CustomOperators, ConflictsAreErrorsAndNeverSettledByOrder) {
  constexpr ErrorCode code = ErrorCode::invalid_argument;
  const auto load = [](const std::string& op) { return [op] { one_node(op).load(); }; };
  const Registration tied = register_kernel(filler("Abs", 0));
  EXPECT_THAT(load("Abs"), fails_with(code, "'filler0' and 'plain' tie"));
  const Registration idle = register_kernel(filler("Hardmax", 50));
  EXPECT_THAT(load("Hardmax"), fails_with(code, "register the operator"));
  const Registration once = register_operator({.op = "Twin"});
  const Registration twice = register_operator({.op = "Twin"});
  EXPECT_THAT(load("Twin"), fails_with(code, "registered twice"));
  EXPECT_THAT([] { return register_operator({.op = "Loop"}); },
              fails_with(code, "cannot be replaced"));
  EXPECT_THAT([] { return register_operator({.op = "A", .shape_inputs = {1}}); },
              fails_with(code, "no input 1"));
  EXPECT_THAT([] { return register_kernel({.op = "A", .name = "a"}); },
              fails_with(code, "`create`"));
}

TEST(CustomOperators, ARuleThatGoesWrongIsAnErrorThatNamesTheNode) {
  const Registration definition = register_operator(
      {.op = "Broken", .output_shapes = [](const NodeInfo&, std::span<const Tensor>) {
         return std::vector<Shape>();
       }});
  const Registration kernel = register_kernel(filler("Broken", 1));
  EXPECT_THAT([] { one_node("Broken").run(); },
              fails_with(ErrorCode::internal, "Broken0", "0 shapes for 1 outputs"));
}

}  // namespace
}  // namespace tare::internal
