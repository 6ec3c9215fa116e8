// What the cache of graphs holds, and what happens when CUDA refuses one.
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class GraphCacheTest : public CudaTest {
 protected:
  /// A kernel for each.
  static ModelBuilder softmaxes(int count) {
    ModelBuilder builder;
    ValueId x = builder.input({100});
    for (int index = 0; index < count; ++index) {
      x = builder.node(index % 2 == 0 ? "LogSoftmax" : "Softmax", {x});
    }
    builder.output(x);
    return builder;
  }

  static void run_at_size(const Program& program, int64_t size, int runs) {
    std::mt19937 random(size);
    const TensorMap inputs{{"input0", random_tensor({size}, random)}};
    for (int run = 0; run < runs; ++run) {
      program.run(inputs);
    }
  }
};

TEST_F(GraphCacheTest, ShapesThatComeOnceAreNotCaptured) {
  const auto program = softmaxes(2).load({{.device = gpu}});
  for (int64_t size = 100; size < 110; ++size) {
    run_at_size(*program, size, 1);
  }
  EXPECT_EQ(cudasim::counts().captures, 0);
}

TEST_F(GraphCacheTest, OutputsThatAreAllKeptAreNotCaptured) {
  const ModelBuilder builder = softmaxes(2);
  const auto program = builder.load({{.device = gpu}});
  std::vector<std::vector<Tensor>> kept(40);
  std::ranges::generate(
      kept, [&] { return program->run(builder.inputs(), {.outputs_on_device = true}); });
  EXPECT_EQ(cudasim::counts().captures, 0);
}

TEST_F(GraphCacheTest, IsBoundedAndTrimEmptiesIt) {
  const auto program = softmaxes(2).load({{.device = gpu}});
  const auto most = static_cast<int64_t>(GraphCache::most_segments);
  for (int64_t size = 100; size < 120 + most; ++size) {
    run_at_size(*program, size, 3);
  }
  EXPECT_GE(cudasim::counts().captures, most + 20);
  EXPECT_EQ(cudasim::counts().graphs, most);
  program->trim();
  EXPECT_EQ(cudasim::counts().graphs, 0);
}

TEST_F(GraphCacheTest, AFailureAtAnyPointOfACaptureLeavesTheRunRightAndSaysWhy) {
  const ModelBuilder builder = softmaxes(3);
  const std::vector<Tensor> expected = builder.run({{.device = gpu}});
  for (const char* function : {"cudaStreamBeginCapture", "cudaStreamEndCapture",
                               "cudaGraphInstantiate", "cudaGraphLaunch"}) {
    const auto program = builder.load({{.device = gpu}});
    cudasim::fail_calls({function}, 0);
    StreamCounts counts;
    for (int run = 0; run < 5; ++run) {
      EXPECT_EQ(relative_error(program->run(builder.inputs(), {}, {.counts = &counts}), expected),
                0);
    }
    EXPECT_THAT(program->graph_failure(), testing::HasSubstr(function));
    EXPECT_EQ(counts.submissions, 3) << function;
  }
}

}  // namespace
}  // namespace tare::internal
