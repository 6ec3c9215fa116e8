// tare shares its process with other users of CUDA, and neither may disturb the other.
#include <cstdlib>
#include <optional>
#include <thread>

#include "tests/cuda/callers_stream.h"
#include "tests/cuda/cuda_test.h"
#include "tests/cudasim/driver.h"

namespace tare::internal {
namespace {

using Neighbours = CudaTest;

TEST_F(Neighbours, AnErrorThatTheCallerHasHandledIsNotBlamedOnARun) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load({{.device = gpu}});
  void* block = nullptr;
  ASSERT_EQ(cudaMalloc(&block, size_t{1} << 42U), cudaErrorMemoryAllocation);
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 3e-5);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

TEST_F(Neighbours, AThreadThatHadNoContextIsLeftWithNone) {
  std::thread([] {
    small_network().run({{.device = gpu}});
    CUcontext context = nullptr;
    ASSERT_EQ(DRIVER(cuCtxGetCurrent)(&context), CUDA_SUCCESS);
    EXPECT_EQ(context, nullptr);
  }).join();
}

TEST_F(Neighbours, AStreamThatCapturesIsRefusedAndItsCaptureStaysWhole) {
  const ModelBuilder builder = small_network();
  const auto program = builder.load({{.device = gpu}});
  const CallersStream stream;
  EXPECT_TRUE(stream.survives_capture([&] {
    EXPECT_THAT([&] { program->run(builder.inputs(), {.stream = stream.get()}); },
                fails_with(ErrorCode::unsupported, "being captured"));
  }));
  EXPECT_LT(relative_error(program->run(builder.inputs(), {.stream = stream.get()}), builder.run()),
            3e-5);
}

TEST_F(Neighbours, RunningTrimmingAndClosingLeaveTheProgramsCaptureWhole) {
  const ModelBuilder builder = small_network();
  const std::vector<Tensor> expected = builder.run();
  const auto keeps_the_gpu_open = builder.load({{.device = gpu}});
  const CallersStream capturing;
  const CallersStream other;
  EXPECT_TRUE(capturing.survives_capture([&] {
    const auto program = builder.load({{.device = gpu}});
    for (cudaStream_t stream : {cudaStream_t(), other.get(), other.get()}) {
      EXPECT_LT(relative_error(program->run(builder.inputs(), {.stream = stream}), expected), 3e-5);
    }
    program->trim();
  }));
}

TEST_F(Neighbours, ARunWithNoStreamReadsWhatTheDefaultStreamHasWritten) {
  ModelBuilder builder;
  builder.output(builder.node("Neg", {builder.input({1 << 20})}));
  const auto program = builder.load({{.device = gpu}});
  const Tensor negated = program->run(builder.inputs(), {.outputs_on_device = true}).front();
  Tensor input = program->run({{"input0", negated}}, {.outputs_on_device = true}).front();
  ASSERT_EQ(cudaMemcpyAsync(input.data(), negated.data(), input.byte_count(),
                            cudaMemcpyDeviceToDevice, cudaStreamLegacy),
            cudaSuccess);
  EXPECT_EQ(relative_error(program->run({{"input0", input}}), {builder.inputs().at("input0")}), 0);
}

TEST_F(Neighbours, AForkedChildWorksOnTheCpuAndIsToldToSpawnForTheGpu) {
  GTEST_FLAG_SET(death_test_style, "fast");  // It forks.
  std::optional<Session> inherited(Session(bundled_model(), {.device = gpu, .threads = 1}));
  inherited->run(bundled_inputs(0));
  const auto child = [&] {
    const auto says_to_spawn = fails_with(ErrorCode::device, "forked", "spawn");
    EXPECT_THAT([&] { inherited->run(bundled_inputs(0)); }, says_to_spawn);
    EXPECT_THAT([] { Session(bundled_model(), {.device = gpu}); }, says_to_spawn);
    inherited.reset();
    const Session on_cpu(bundled_model(), {.threads = 1});
    EXPECT_NE(on_cpu.host_allocator(), "pinned");
    EXPECT_LT(distance_from_pytorch(on_cpu.run(bundled_inputs(0)), 0), 5e-4);
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  EXPECT_LT(distance_from_pytorch(inherited->run(bundled_inputs(1)), 1), 5e-4);
}

/// These are older than CUDA's own static objects, and so outlive them.
std::optional<Session> global_session;
TensorMap global_outputs;

TEST_F(Neighbours, AGlobalSessionAndItsOutputsLetTheProcessExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // It starts the program anew.
  const auto program = [] {
    global_session = Session(bundled_model(), {.device = gpu});
    global_outputs = global_session->run(bundled_inputs(0), {.outputs_on_device = true});
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tare::internal
