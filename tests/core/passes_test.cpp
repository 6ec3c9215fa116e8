// Each rewrite fires where it should and keeps the answer, and leaves its near misses alone.
#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "core/graph/loop_attributes.h"
#include "core/plan/planner.h"
#include "tare/op.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

class Passes : public testing::Test, public ModelBuilder {
 protected:
  /// Makes `result` an output, and checks the answer.
  std::unique_ptr<Program> optimise(ValueId result, const ProgramOptions& options = {}) {
    output(result);
    std::unique_ptr<Program> program = load(options);
    EXPECT_LT(relative_error(program->run(inputs()), run_plainly()), 1e-5);
    return program;
  }

  void expect_operators(ValueId result, const std::vector<std::string>& operators) {
    EXPECT_THAT(operators_of(*optimise(result)), ElementsAreArray(operators));
  }

  ValueId conv(ValueId image) { return node("Conv", {image, weight({4, 4, 1, 1})}); }
  ValueId conv() { return conv(input({2, 4, 3, 4})); }

  ValueId batch_normalization(ValueId image) {
    return node("BatchNormalization",
                {image, weight({4}), weight({4}), weight({4}), node("Exp", {weight({4})})});
  }

  ValueId gelu_step(ValueId x, double divisor = std::numbers::sqrt2) {
    return node("Add", {node("Erf", {node("Div", {x, scalar(divisor)})}), scalar(1)});
  }

  ValueId layer_normalization(int64_t axis) {
    const ValueId x = input({6, 6});
    const ValueId centred = node("Sub", {x, node("ReduceMean", {x, integers({axis})})});
    const ValueId variance =
        node("ReduceMean", {node("Pow", {centred, scalar(2)}), integers({axis})});
    const ValueId normal =
        node("Div", {centred, node("Sqrt", {node("Add", {variance, scalar(0.01)})})});
    return node("Add", {node("Mul", {normal, weight({6})}), weight({6})});
  }

  /// A Loop whose body joins a row on to its carried value, on the given side.
  ValueId joining_loop(size_t carried_side) {
    Graph body{.role = "body", .declared_shapes = {{}, {}}};
    for (int index = 0; index < 3; ++index) {
      body.inputs.push_back(model().add_value({}));
    }
    std::vector<ValueId> parts(2, input({1, 3}));
    parts[carried_side] = body.inputs[2];
    body.outputs = {body.inputs[1], node("Concat", parts, {{"axis", 0}})};
    body.nodes = std::exchange(model().graph.nodes, {});
    const ValueId result = node("Loop", {integers({4}), no_value, input({2, 3})});
    model().graph.nodes.back().bodies.push_back(body);
    return result;
  }
};

TEST_F(Passes, ConstantsFold) {
  expect_operators(node("Add", {input({3}), node("Neg", {node("Abs", {weight({3})})})}), {"Add"});
}

TEST_F(Passes, LargeConstantsFoldWithoutBeingHeldTwice) {
  const auto program =
      optimise(node("MatMul", {input({1, 256}), node("Transpose", {weight({512, 256})})}));
  EXPECT_THAT(operators_of(*program), ElementsAre("MatMul"));
  EXPECT_EQ(program->memory().usage().used_bytes, sizeof(float) * 512 * 256);
}

TEST_F(Passes, AConstantThatWouldSwellIsNotFolded) {
  expect_operators(node("Expand", {weight({100}), integers({1000, 1})}), {"Expand"});
}

// Each use of a large constant computes it anew, so the work would multiply.
TEST_F(Passes, OnlyTheFirstOfAChainOfWideNodesIsFolded) {
  ValueId value = weight({20'000});
  for (int level = 0; level < 3; ++level) {
    value = node("Max", std::vector(20, value));
  }
  expect_operators(value, {"Max", "Max"});
}

TEST_F(Passes, ALargeConstantIsNotFoldedIntoVeryManyParts) {
  constexpr int64_t parts = 100;
  const ValueId first = node("Split", {weight({20'000})}, {{"num_outputs", parts}});
  while (std::ssize(model().graph.nodes.back().outputs) < parts) {
    model().graph.nodes.back().outputs.push_back(model().add_value({}));
  }
  expect_operators(first, {"Split"});
}

TEST_F(Passes, DeadCodeAndIdentitiesGo) {
  const ValueId x = input({3});
  node("Exp", {node("Neg", {x})});
  expect_operators(node("Identity", {node("Abs", {node("Cast", {x}, {{"to", 1}})})}), {"Abs"});
}

TEST_F(Passes, AConcatOfOneInputGoes) {
  expect_operators(node("Concat", {node("Abs", {input({3})})}, {{"axis", 0}}), {"Abs"});
}

TEST_F(Passes, ChannelArithmeticFoldsIntoAConvolution) {
  const ValueId scaled = node("Mul", {weight({4, 1, 1}), batch_normalization(conv())});
  expect_operators(node("Add", {scaled, weight({1, 4, 1, 1})}), {"Conv"});
}

TEST_F(Passes, AFactorAlongTheWidthIsNotTakenForOneByChannel) {
  expect_operators(node("Mul", {conv(), weight({4})}), {"Conv", "Mul"});
}

TEST_F(Passes, AFactorOfZeroOrOneFarFromOneStillFoldsWhereTheWeightsAllow) {
  output(node("Mul", {conv(), scalar(0)}));
  output(node("Mul", {conv(), scalar(1e-20)}));
  expect_operators(node("Mul", {conv(), scalar(1e20)}), {"Conv", "Conv", "Conv"});
}

TEST_F(Passes, APlanReadsNoLargeWeightToFoldAnOrdinaryFactor) {
  const ValueId weights = weight({200, 200, 1, 1});
  Constant unread = *model().constant(weights);
  unread.load = [](const TensorFactory&) -> Tensor { throw std::logic_error("it was read"); };
  model().values[weights].constant = std::make_shared<const Constant>(unread);
  output(node("Mul", {node("Conv", {input({1, 200, 1, 1}), weights}), scalar(300)}));
  const Planner planner(model(), {});
  EXPECT_EQ(std::ranges::count(planner.choose({}, {}).model.graph.nodes, "Mul", &Node::op), 0);
}

TEST_F(Passes, NothingMergesIntoANodeWhoseResultIsAlsoReadElsewhere) {
  const ValueId result = conv();
  output(node("Relu", {result}));
  expect_operators(batch_normalization(result), {"Conv", "Relu", "BatchNormalization"});
}

TEST_F(Passes, FoldingLeavesASharedWeightAsItWas) {
  const ValueId image = input({1, 4, 2, 2});
  const ValueId shared = node("Neg", {weight({4, 4, 1, 1})});
  output(batch_normalization(node("Conv", {image, shared})));
  expect_operators(node("Conv", {image, shared}), {"Conv", "Conv"});
}

TEST_F(Passes, AFusedStepKeepsTheNamesOfItsNodes) {
  const auto program = optimise(node("Relu", {node("Add", {conv(), input({2, 4, 3, 4})})}));
  ASSERT_THAT(operators_of(*program), ElementsAre("Conv"));
  const Node& fused = *std::ranges::find(program->model().graph.nodes, "Conv0", &Node::name);
  EXPECT_THAT(fused.absorbed, ElementsAre("Add1", "Relu2"));
}

TEST_F(Passes, AResidualAfterTheActivationStaysApart) {
  expect_operators(node("Add", {node("Relu", {conv()}), input({2, 4, 3, 4})}), {"Conv", "Add"});
}

TEST_F(Passes, AFusedResidualOfAnUnexpectedShapeStillBroadcasts) {
  const ValueId first = conv();
  output(node("Clip", {node("Add", {first, input({4, 1, 1})}), scalar(-0.5), scalar(1)}));
  const ValueId sum = node("Add", {input({3, 2, 4, 3, 4}), conv()});
  const Shape same{2, 4, 3, 4};
  const auto program =
      optimise(node("Relu", {sum}),
               {{.expected_shapes = {
                     {"input0", same}, {"input1", same}, {"input2", same}, {"input3", same}}}});
  EXPECT_THAT(operators_of(*program), ElementsAre("Conv", "Conv"));
}

TEST_F(Passes, AClipWithAComputedBoundStaysApart) {
  expect_operators(node("Clip", {conv(), input(Shape())}), {"Conv", "Clip"});
}

TEST_F(Passes, APlainEngineIsNeverHandedAnEpilogue) {
  EXPECT_THAT(operators_of(*optimise(node("Relu", {conv()}), {{}, {"plain"}})),
              ElementsAre("Conv", "Relu"));
}

TEST_F(Passes, BiasAndGeluFuseIntoAProduct) {
  const ValueId x = node("Add", {weight({5}), node("MatMul", {input({2, 3, 4}), weight({4, 5})})});
  expect_operators(node("Mul", {node("Mul", {x, gelu_step(x)}), scalar(0.5)}), {"MatMul"});
}

TEST_F(Passes, AColumnIsNotTakenForABias) {
  expect_operators(node("Add", {node("MatMul", {input({5, 4}), weight({4, 5})}), weight({5, 1})}),
                   {"MatMul", "Add"});
}

TEST_F(Passes, GeluIsRecognisedWithItsFactorsInAnyOrder) {
  const ValueId x = input({9});
  output(node("Mul", {node("Mul", {scalar(0.5), x}), gelu_step(x)}));
  expect_operators(node("Mul", {x, node("Mul", {scalar(0.5), gelu_step(x)})}), {"Gelu", "Gelu"});
}

TEST_F(Passes, NearMissesOfGeluStay) {
  const ValueId x = input({9});
  const auto finish = [&](ValueId factor, ValueId step) {
    return node("Mul", {node("Mul", {factor, step}), scalar(0.5)});
  };
  output(finish(x, gelu_step(x, 1.414)));
  output(finish(input({9}), gelu_step(x)));
  const ValueId watched = gelu_step(x);
  output(watched);
  EXPECT_THAT(operators_of(*optimise(finish(x, watched))), testing::Not(testing::Contains("Gelu")));
}

TEST_F(Passes, LayerNormalizationIsRecognised) {
  expect_operators(layer_normalization(-1), {"LayerNormalization"});
}

TEST_F(Passes, ANormalizationThatMightWidenIsNotHandedToAUsersKernel) {
  const Registration kernel =
      register_kernel({.op = "LayerNormalization",
                       .name = "unwanted",
                       .create = [](const NodeInfo&) -> std::unique_ptr<CustomKernel> {
                         throw std::logic_error("it was asked");
                       }});
  EXPECT_THAT(operators_of(*optimise(layer_normalization(-1))), testing::SizeIs(9));
}

TEST_F(Passes, ANormalizationAlongAnotherAxisStays) {
  EXPECT_THAT(operators_of(*optimise(layer_normalization(0))), testing::SizeIs(9));
}

TEST_F(Passes, ExpandedScatterIndicesAreNeverMade) {
  const ValueId updates = input({2, 3, 4});
  const ValueId rows = node("Reshape", {integers({4, -5}), integers({2, 1, 1})});
  const ValueId indices = node("Expand", {rows, node("Shape", {updates})});
  output(node("ScatterElements", {input({5, 3, 9}), indices, updates}));
  expect_operators(node("ScatterElements", {input({2, 3, 5}), indices, updates},
                        {{"axis", 2}, {"reduction", "add"}}),
                   {"Shape", "tare.ScatterExpanded", "tare.ScatterExpanded"});
}

TEST_F(Passes, IndicesThatAreTiledAndNotExpandedStay) {
  const ValueId updates = input({2, 3});
  const ValueId indices = node("Tile", {node("Reshape", {integers({1, 0}), integers({2, 1})}),
                                        node("Shape", {input({1, 3})})});
  expect_operators(node("ScatterElements", {input({4, 3}), indices, updates}),
                   {"Shape", "Tile", "ScatterElements"});
}

TEST_F(Passes, ALoopAppendsInPlace) {
  const auto program = optimise(joining_loop(0));
  EXPECT_THAT(program->model().graph.nodes[0].integers(loop_attribute::appended),
              testing::SizeIs(1));
}

TEST_F(Passes, ALoopThatPrependsKeepsItsConcat) {
  EXPECT_EQ(optimise(joining_loop(1))->model().graph.nodes[0].bodies[0].nodes[0].op, "Concat");
}

TEST_F(Passes, ChannelsLastSpansARegionWithOneReorderAtEachEnd) {
  const ValueId pooled = node("MaxPool", {conv()}, {{"kernel_shape", Integers{2, 2}}});
  const ValueId gated = node("Mul", {pooled, node("Sigmoid", {conv(pooled)})});
  const auto program = optimise(conv(node("Concat", {gated, pooled}, {{"axis", 3}})));
  EXPECT_EQ(std::ranges::count(program->model().graph.nodes, "tare.Reorder", &Node::op), 2);
}

TEST_F(Passes, TheExpectedShapeChoosesTheEngineAndOtherShapesStillRun) {
  output(node("Conv", {node("Relu", {input({1, 128, 5, 6})}), weight({128, 128, 3, 3})}));
  for (const auto& [side, engine] :
       {std::pair(3, "direct"), std::pair(12, "winograd2"), std::pair(56, "winograd4")}) {
    const auto program = load({{.expected_shapes = {{"input0", {1, 128, side, side}}}}});
    EXPECT_EQ(std::ranges::find(program->model().graph.nodes, "Conv", &Node::op)->engine->name,
              engine);
    EXPECT_LT(relative_error(program->run(inputs()), run_plainly()), 3e-5);
  }
}

TEST_F(Passes, AWeightThatTwoSizesShareIsPackedOnce) {
  const ValueId shared = weight({64, 64, 3, 3});
  output(node("Conv", {input({1, 64, 40, 40}), shared}));
  output(node("Conv", {input({1, 64, 3, 3}), shared}));
  EXPECT_EQ(load()->memory().usage().used_bytes, size_t{64} * 64 * 36 * sizeof(float));
}

}  // namespace
}  // namespace tare::internal
