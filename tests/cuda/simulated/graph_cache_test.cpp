// What the cache of graphs holds, and what happens when CUDA refuses one.
#include "core/api/c_operators.h"
#include "tare/c_api.h"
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

TEST_F(GraphCacheTest, AKernelFromCIsCapturedOnlyWithItsFlag) {
  const auto calls_in_six_runs = [](uint64_t flags) {
    int calls = 0;
    const tare_kernel table{.abi_version = TARE_ABI_VERSION,
                            .struct_size = sizeof table,
                            .op = "Softmax",
                            .name = "counted",
                            .device = TARE_ON_CUDA,
                            .priority = 100,
                            .context = &calls,
                            .run = [](void* state, const tare_kernel_call*) -> const char* {
                              ++*static_cast<int*>(state);
                              return nullptr;
                            },
                            .flags = flags};
    const Registration kernel = register_c_kernel(&table);
    run_at_size(*softmaxes(2).load({{.device = gpu}}), 100, 6);
    return calls;
  };
  EXPECT_EQ(calls_in_six_runs(0), 6);
  EXPECT_EQ(calls_in_six_runs(TARE_KERNEL_CAPTURABLE), 2);
}

TEST_F(GraphCacheTest, ASessionFromCHasGraphsUnlessItAsksForNone) {
  Tensor image = bundled_inputs(2).at("image");
  const std::array sizes{image.shape()[0], image.shape()[1], image.shape()[2]};
  tare_tensor* wrapped = nullptr;
  ASSERT_EQ(tare_tensor_wrap(TARE_FLOAT32, sizes.data(), sizes.size(), image.data(),
                             image.byte_count(), "cpu", &wrapped),
            TARE_OK);
  const tare_named_tensor input{"image", wrapped};
  for (const int32_t no_graphs : {1, 0}) {
    const tare_session_options options{
        .struct_size = sizeof options, .device = "cuda", .no_graphs = no_graphs};
    tare_session* session = nullptr;
    ASSERT_EQ(tare_session_create(bundled_model().c_str(), &options, &session), TARE_OK);
    for (int run = 0; run < 3; ++run) {
      std::array<tare_tensor*, 4> outputs{};
      EXPECT_EQ(tare_session_run(session, &input, 1, nullptr, outputs.data(), outputs.size()),
                TARE_OK);
      std::ranges::for_each(outputs, tare_tensor_destroy);
    }
    EXPECT_EQ(cudasim::counts().graphs == 0, no_graphs == 1);
    tare_session_destroy(session);
  }
  tare_tensor_destroy(wrapped);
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
