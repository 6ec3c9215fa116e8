// Streamed weights and bands, whose copies must keep their order with the launches.
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

using SmallBudget = CudaTest;

constexpr uint64_t mebibytes(uint64_t count) { return count << 20U; }

ModelBuilder convolutions(int64_t channels, const Shape& image) {
  ModelBuilder builder;
  ValueId value = builder.node("Conv", {builder.input(image), builder.weight({channels, 1, 1, 1})});
  for (int layer = 0; layer < 8; ++layer) {
    value = builder.node("Conv", {value, builder.weight({channels, channels, 3, 1})},
                         {{"pads", Integers{1, 0, 1, 0}}});
    value = builder.node("Sigmoid", {builder.node("Div", {value, builder.scalar(8)})});
  }
  builder.output(builder.node("Conv", {value, builder.weight({1, channels, 1, 1})}));
  return builder;
}

TEST_F(SmallBudget, WeightsArriveBeforeTheirLaunchAndOverwriteNoneInUse) {
  for_each_ordering([&] {
    const ModelBuilder builder = convolutions(384, {1, 1, 4, 2});
    const std::vector<Tensor> expected = builder.run({{.device = gpu}});
    const auto program =
        builder.load({{.device = gpu, .memory_limit = mebibytes(10), .fit = true}});
    EXPECT_GT(program->plan({{"input0", {1, 1, 4, 2}}}).streamed_bytes, mebibytes(6));
    for (int run = 0; run < 3; ++run) {
      EXPECT_EQ(relative_error(program->run(builder.inputs()), expected), 0);
    }
    for (int steps = 1; steps < 8; ++steps) {
      int asked = 0;
      EXPECT_THROW(program->run(builder.inputs(), {.should_stop = [&] { return ++asked > steps; }}),
                   Error);
      program->trim();
    }
  });
}

TEST_F(SmallBudget, BandsHaveNoSeams) {
  const ModelBuilder builder = convolutions(8, {2, 1, 500, 67});
  const auto program = builder.load({{.device = gpu, .memory_limit = mebibytes(4), .fit = true}});
  EXPECT_THAT(program->plan({{"input0", {2, 1, 500, 67}}}).banded_nodes,
              testing::Not(testing::IsEmpty()));
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 1e-5);
}

}  // namespace
}  // namespace tare::internal
