// Engines are offered a node as the file has it; widening and expansion are its fallback.
#include "core/op/engine.h"
#include "core/tensor/element_types.h"
#include "tare/op.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;

/// Shows by its answer that it has run.
class Sevens final : public CustomKernel {
 public:
  void run(const KernelCall& call) const override {
    for (Tensor& output : call.outputs) {
      std::ranges::fill(output.values<float>(), 7);
    }
  }
};

KernelEntry sevens(const std::string& op, const std::optional<std::string>& refusal = {}) {
  return {.op = op,
          .name = "sevens",
          .create = [](const NodeInfo&) { return std::make_unique<Sevens>(); },
          .refusal = [refusal](const NodeInfo&, std::span<const DataType>) { return refusal; }};
}

/// Multiplies matrices of float16, as they are.
class HalfProduct final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& /*shapes*/) const override { return {multiply}; }

 private:
  static void multiply(KernelContext& context) {
    const int64_t depth = context.input(1).shape()[0];
    const int64_t columns = context.input(1).shape()[1];
    for (int64_t at = 0; at < context.output(0).element_count(); ++at) {
      float sum = 0;
      for (int64_t step = 0; step < depth; ++step) {
        sum += convert<float>(elements<Float16>(context.input(0))[at / columns * depth + step]) *
               convert<float>(elements<Float16>(context.input(1))[step * columns + at % columns]);
      }
      elements<Float16>(context.output(0))[at] = convert<Float16>(sum);
    }
  }
};

Registration register_half_product(decltype(Engine::refusal) refusal = {}) {
  return register_engine(EngineBuilder("MatMul", DeviceKind::cpu, create_kernel<HalfProduct>)
                             .named("halves", 20)
                             .types(std::array{DataType::float16})
                             .unless(std::move(refusal))
                             .engine());
}

Tensor halves_of(const Shape& shape, float value) {
  Tensor tensor(DataType::float16, shape);
  std::fill_n(elements<Float16>(tensor), tensor.element_count(), convert<Float16>(value));
  return tensor;
}

/// One node, named "subject", whose inputs have these shapes. It leaves out those of rank 0.
struct WholeNode {
  std::string op;
  std::vector<Shape> inputs;
  Attributes attributes;
  size_t outputs = 1;
  int64_t opset = 24;

  ModelBuilder build() const {
    ModelBuilder builder;
    std::vector<ValueId> ids(inputs.size());
    std::ranges::transform(inputs, ids.begin(), [&](const Shape& shape) {
      return shape.rank() > 0 ? builder.input(shape) : no_value;
    });
    builder.output(builder.node(op, ids, attributes));
    Node& node = builder.model().graph.nodes.back();
    node.name = "subject";
    node.opset = opset;
    while (node.outputs.size() < outputs) {
      builder.output(node.outputs.emplace_back(builder.model().add_value({})));
    }
    return builder;
  }
};

std::vector<WholeNode> well_formed_nodes() {
  const Attributes heads{{"q_num_heads", 4}, {"kv_num_heads", 2}};
  return {
      {"Attention", {{2, 4, 3, 8}, {2, 2, 5, 8}, {2, 2, 5, 6}, {3, 4}}},
      {"Attention", {{2, 3, 32}, {2, 5, 16}, {2, 5, 12}, {}, {2, 2, 7, 8}, {2, 2, 7, 6}}, heads, 4},
      {"RotaryEmbedding", {{2, 3, 16}, {2, 3, 4}, {2, 3, 4}}, {{"num_heads", 2}}},
      {"GroupNormalization", {{2, 6, 5}, {6}, {6}}, {{"num_groups", 3}}},
      {"GroupNormalization", {{2, 6, 5}, {3}, {3}}, {{"num_groups", 3}}, 1, 18},
      {"InstanceNormalization", {{2, 6, 5}, {6}, {6}}},
      {"RMSNormalization", {{2, 6, 5}, {5}}}};
}

TEST(Legalise, AKernelGetsAnExpandedOperatorWholeWithTheShapesThatItsPartsGive) {
  for (const WholeNode& node : well_formed_nodes()) {
    SCOPED_TRACE(node.op);
    const ModelBuilder builder = node.build();
    const std::vector<Tensor> expanded = builder.run();
    const Registration kernel = register_kernel(sevens(node.op));
    const auto program = builder.load();
    EXPECT_THAT(operators_of(*program), ElementsAre(node.op));
    for (size_t index = 0; const Tensor& output : program->run(builder.inputs())) {
      EXPECT_EQ(output.shape(), expanded[index++].shape());
      EXPECT_THAT(output.values<float>(), Each(7));
    }
  }
}

TEST(Legalise, ANodeThatEveryKernelRefusesIsExpandedAsIfThereWereNone) {
  for (const WholeNode& node : well_formed_nodes()) {
    SCOPED_TRACE(node.op);
    const ModelBuilder builder = node.build();
    const auto without = builder.load();
    const Registration kernel = register_kernel(sevens(node.op, "not this one"));
    EXPECT_EQ(operators_of(*builder.load()), operators_of(*without));
    EXPECT_EQ(relative_error(builder.run(), without->run(builder.inputs())), 0);
  }
}

TEST(Legalise, TheExpansionIsThePlainEngine) {
  const ModelBuilder builder = well_formed_nodes().front().build();
  const Registration kernel = register_kernel(sevens("Attention"));
  EXPECT_THAT(operators_of(*builder.load({{}, {"plain", "sevens"}})), Contains("Softmax"));
  EXPECT_THAT(operators_of(*builder.load({{}, {"sevens", "plain"}})), ElementsAre("Attention"));
}

TEST(Legalise, WrongShapesNameTheUsersNodeWhetherItIsWholeOrExpanded) {
  const Shape heads{2, 2, 5, 8};
  for (const WholeNode& node :
       std::vector<WholeNode>{{"Attention", {heads, {2, 2, 5, 7}, heads}},
                              {"Attention", {heads, heads, {2, 2, 4, 8}}},
                              {"Attention", {heads, {2, 4, 5, 8}, {2, 4, 5, 8}}},
                              {"Attention", {heads, heads, heads, {5, 6}}},
                              {"Attention", {heads, heads, heads, {}, {2, 2, 3, 7}, {2, 2, 3, 8}}},
                              {"RotaryEmbedding", {heads, {2, 5, 4}, {2, 5, 3}}},
                              {"GroupNormalization", {{2, 6, 5}, {6}, {6}}, {{"num_groups", 4}}},
                              {"GroupNormalization", {{2, 6, 5}, {6}, {3}}, {{"num_groups", 3}}},
                              {"RMSNormalization", {{2, 6, 5}, {6}}}}) {
    const auto run = [&] { node.build().run(); };
    const std::string label = "node 'subject' (" + node.op;
    EXPECT_THAT([&] { node.build().run({{}, {"plain"}}); },
                fails_with(ErrorCode::invalid_argument, label + ", in its "));
    EXPECT_THAT(run, fails_with(ErrorCode::invalid_argument, label));
    const Registration kernel = register_kernel(sevens(node.op));
    EXPECT_THAT(run, fails_with(ErrorCode::invalid_argument, label + ")"));
  }
}

TEST(Legalise, ATypeThatTheExpansionWouldGetWrongIsRefused) {
  ModelBuilder builder = WholeNode{"DynamicQuantizeLinear", {{3}}, {}, 3}.build();
  builder.model().inputs[0].type = builder.model().values[0].type = DataType::float64;
  EXPECT_THAT([&] { builder.load(); }, fails_with(ErrorCode::unsupported, "'subject'", "float64"));
}

TEST(Legalise, ThePartsOfAnExpansionAreFoldedAndFused) {
  ModelBuilder builder;
  const ValueId line = builder.node("Conv", {builder.input({1, 4, 9}), builder.weight({4, 4, 3})});
  const ValueId mean = builder.node("Mean", {builder.weight({7, 5}), builder.weight({7, 5})});
  builder.output(builder.node("Relu", {builder.node("MatMul", {line, mean})}));
  EXPECT_THAT(operators_of(*builder.load()),
              ElementsAre("tare.LineAsImage", "Conv", "Squeeze", "MatMul"));
  EXPECT_LT(relative_error(builder.run(), builder.run_plainly()), 1e-5);
}

TEST(Legalise, AUsersKernelGetsALineAsItIsAndOneThatItRefusesBecomesAnImage) {
  const ModelBuilder builder =
      WholeNode{"Conv", {{1, 4, 9}, {4, 4, 3}}, {{"kernel_shape", Integers{3}}}}.build();
  Registration kernel = register_kernel(sevens("Conv"));
  EXPECT_THAT(operators_of(*builder.load()), ElementsAre("Conv"));
  EXPECT_THAT(builder.run()[0].values<float>(), Each(7));
  kernel = register_kernel(sevens("Conv", "not this one"));
  EXPECT_THAT(operators_of(*builder.load()), Contains("tare.LineAsImage"));
}

/// A row of halves times a matrix of quarters, in float16.
class HalfMatMul : public testing::Test, public ModelBuilder {
 protected:
  static constexpr int64_t side = 256;
  static constexpr uint64_t stored_bytes = side * side * sizeof(Float16);

  ValueId matrix() { return constant(halves_of({side, side}, 0.25F)); }
  ValueId times(ValueId right) {
    return node("MatMul", {input(halves_of({1, side}, 0.5F)), right});
  }

  void expect_load(const std::vector<std::string>& operators, uint64_t weight_bytes,
                   const ProgramOptions& options = {}) const {
    const auto program = load(options);
    EXPECT_EQ(operators_of(*program), operators);
    EXPECT_EQ(program->memory().usage().used_bytes, weight_bytes);
    const Tensor result = program->run(inputs())[0];
    EXPECT_EQ(result.type(), DataType::float16);
    EXPECT_EQ(element_as<float>(result, side - 1), 32);
  }
  void expect_whole() const { expect_load({"MatMul"}, stored_bytes); }
  /// The row is widened by a Cast, and the matrix inside the kernel.
  void expect_widened() const { expect_load({"Cast", "tare.SmallMatMul", "Cast"}, stored_bytes); }
};

TEST_F(HalfMatMul, AnEngineThatListsTheTypeGetsTheWeightAsItIsStored) {
  output(times(matrix()));
  expect_widened();
  const Registration engine = register_half_product([](const EngineRequest& request) {
    EXPECT_EQ(request.constant(1)->type, DataType::float16);
    return std::nullopt;
  });
  expect_whole();
}

TEST_F(HalfMatMul, AWeightThatIsMovedFirstStaysIn16Bits) {
  output(times(node("Transpose", {matrix()})));
  const Registration engine = register_half_product();
  expect_whole();
}

TEST_F(HalfMatMul, ANodeThatTheEngineRefusesIsWidened) {
  output(times(matrix()));
  const Registration engine = register_half_product([](const EngineRequest&) { return "no"; });
  expect_widened();
}

TEST_F(HalfMatMul, AnEngineThatHasTakenANodeKeepsItAtAnyShape) {
  output(times(matrix()));
  const Registration engine = register_half_product([](const EngineRequest& request) {
    return request.expected_shape ? std::optional<std::string>("too small") : std::nullopt;
  });
  expect_whole();
}

TEST_F(HalfMatMul, InputsOfTwoWidthsAreWidened) {
  output(times(node("Cast", {matrix()}, {{"to", static_cast<int64_t>(DataType::float32)}})));
  const Registration engine = register_half_product();
  expect_widened();
}

TEST_F(HalfMatMul, AUsersKernelStillGetsFloat32) {
  output(times(matrix()));
  const Registration engine = register_half_product();
  const Registration kernel = register_kernel(sevens("MatMul"));
  EXPECT_EQ(element_as<float>(run()[0], side - 1), 7);
}

TEST_F(HalfMatMul, WrongShapesNameTheUsersNodeWhetherItIsWholeOrWidened) {
  output(times(constant(halves_of({3, side}, 1))));
  const auto names_it = fails_with(ErrorCode::invalid_argument, "node 'MatMul0' (MatMul");
  EXPECT_THAT([&] { run(); }, names_it);
  const Registration engine = register_half_product();
  EXPECT_THAT([&] { run(); }, names_it);
}

}  // namespace
}  // namespace tare::internal
