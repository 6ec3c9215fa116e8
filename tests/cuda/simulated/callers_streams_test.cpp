// Memory that a caller's stream may still use goes to nobody else. The simulator runs a stream's
// work only when it is waited for, so a mistake shows every time.
#include <thread>

#include "tests/cuda/callers_stream.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class CallersStreams : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    builder.output(builder.node("Neg", {builder.input({300'000})}));
    program = builder.load({{.device = gpu}});
    input = program->run(builder.inputs(), {.outputs_on_device = true}).front();
  }

  void TearDown() override {
    program.reset();
    input = {};
    builder = {};
    CudaTest::TearDown();
  }

  /// Leaves work queued, and gives the address of an output that it has dropped.
  void* run_on(cudaStream_t stream) const {
    return program->run({{"input0", input}}, {.stream = stream, .outputs_on_device = true})
        .front()
        .data();
  }

  ModelBuilder builder;
  std::unique_ptr<Program> program;
  Tensor input;
};

TEST_F(CallersStreams, EachThreadsDefaultStreamHasItsOwnMemory) {
  void* const first = run_on(cudaStreamPerThread);
  EXPECT_EQ(run_on(cudaStreamPerThread), first);
  std::thread([&] { EXPECT_NE(run_on(cudaStreamPerThread), first); }).join();
}

TEST_F(CallersStreams, ANewStreamWithAnOldHandleHasItsOwnMemory) {
  const auto run_once = [&] {
    const CallersStream stream;
    return std::pair(stream.get(), run_on(stream.get()));
  };
  const auto [first_handle, first_block] = run_once();
  const auto [second_handle, second_block] = run_once();
  ASSERT_EQ(first_handle, second_handle);
  EXPECT_NE(first_block, second_block);
}

TEST_F(CallersStreams, AStreamForEachRequestLeavesNothingBehind) {
  const auto objects_after = [&](int requests) {
    for (int request = 0; request < requests; ++request) {
      const CallersStream stream;
      run_on(stream.get());
      cudaStreamSynchronize(stream.get());
    }
    program->trim();
    return cudasim::counts().objects;
  };
  const int64_t before = objects_after(2);
  EXPECT_EQ(objects_after(20), before);
}

TEST_F(CallersStreams, MemoryStaysWhileACaptureKeepsTareFromWaitingForIt) {
  const CallersStream stream;
  const CallersStream capturing;
  const uint64_t before = cudasim::counts().device_bytes;
  {
    const Tensor kept =
        program->run({{"input0", input}}, {.stream = stream.get(), .outputs_on_device = true})[0];
    cudaMemcpyAsync(input.data(), kept.data(), kept.byte_count(), cudaMemcpyDeviceToDevice,
                    stream.get());
  }
  const uint64_t held = cudasim::counts().device_bytes;
  EXPECT_FALSE(capturing.survives_capture([&] { program->trim(); }));
  EXPECT_EQ(cudasim::counts().device_bytes, held);
  program->trim();
  EXPECT_LE(cudasim::counts().device_bytes, before);
}

TEST_F(CallersStreams, ClosingASessionWaitsForTheRunsThatReadItsWeights) {
  ModelBuilder product;
  product.output(product.node("Mul", {product.input({300'000}), product.weight({300'000})}));
  const CallersStream stream;
  const Tensor output =
      product.load({{.device = gpu}})
          ->run({{"input0", input}}, {.stream = stream.get(), .outputs_on_device = true})[0];
  const TensorMap on_host{{"input0", builder.run().front()}};
  EXPECT_EQ(relative_error(builder.load({{.device = gpu}})->run({{"input0", output}}),
                           builder.load()->run({{"input0", product.load()->run(on_host)[0]}})),
            0);
}

}  // namespace
}  // namespace tare::internal
