// What the simulator answers for streams, captures and graphs. The same tests run on a GPU.
#include <thread>

#include "tests/cuda/callers_stream.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class StreamAssumptions : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    if (!IsSkipped()) {
      stream.emplace();
      ASSERT_EQ(cudaMalloc(&device, sizeof(int)), cudaSuccess);
      ASSERT_EQ(
          cudaHostAlloc(reinterpret_cast<void**>(&host), 2 * sizeof(int), cudaHostAllocPortable),
          cudaSuccess);
      ASSERT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
    }
  }

  void TearDown() override {
    if (!IsSkipped()) {
      cudaDeviceSynchronize();
      cudaEventDestroy(event);
      cudaFreeHost(host);
      cudaFree(device);
      stream.reset();
      cudaGetLastError();
    }
    CudaTest::TearDown();
  }

  /// From host[0] to host[1], by way of the device.
  void queue_round_trip(cudaStream_t on) const {
    cudaMemcpyAsync(device, &host[0], sizeof(int), cudaMemcpyHostToDevice, on);
    cudaMemcpyAsync(&host[1], device, sizeof(int), cudaMemcpyDeviceToHost, on);
  }

  static unsigned long long id_of(cudaStream_t handle) {
    unsigned long long id = 0;
    EXPECT_EQ(cudaStreamGetId(handle, &id), cudaSuccess);
    return id;
  }

  static void on_a_thread(cudaStreamCaptureMode mode, const std::function<void()>& call) {
    std::thread([&] {
      cudaThreadExchangeStreamCaptureMode(&mode);
      call();
    }).join();
  }

  std::optional<CallersStream> stream;
  void* device = nullptr;
  int* host = nullptr;
  cudaEvent_t event = nullptr;
};

TEST_F(StreamAssumptions, NoTwoStreamsHaveOneId) {
  const unsigned long long own = id_of(cudaStreamPerThread);
  EXPECT_EQ(id_of(cudaStreamPerThread), own);
  std::thread([&] { EXPECT_NE(id_of(cudaStreamPerThread), own); }).join();
  const unsigned long long destroyed = id_of(CallersStream().get());
  EXPECT_NE(id_of(CallersStream().get()), destroyed);
}

TEST_F(StreamAssumptions, AnEventOutlivesItsStream) {
  host[0] = 7;
  {
    const CallersStream brief;
    queue_round_trip(brief.get());
    ASSERT_EQ(cudaEventRecord(event, brief.get()), cudaSuccess);
  }
  EXPECT_EQ(cudaEventSynchronize(event), cudaSuccess);
  EXPECT_EQ(host[1], 7);
}

TEST_F(StreamAssumptions, AskingAboutACaptureDoesNotSpoilIt) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(cudaStreamIsCapturing(cudaStreamLegacy, &status), cudaErrorStreamCaptureImplicit);
  EXPECT_EQ(cudaStreamIsCapturing(cudaStreamPerThread, &status), cudaSuccess);
  EXPECT_EQ(status, cudaStreamCaptureStatusActive);
  ASSERT_EQ(cudaStreamEndCapture(cudaStreamPerThread, &graph), cudaSuccess);
  cudaGraphDestroy(graph);
}

TEST_F(StreamAssumptions, AWaitForTheDeviceSpoilsACaptureInAnyMode) {
  EXPECT_FALSE(stream->survives_capture([] {
    on_a_thread(cudaStreamCaptureModeRelaxed,
                [] { EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported); });
  }));
}

TEST_F(StreamAssumptions, OnlyARelaxedThreadMayAllocateAndWaitBesideAGlobalCapture) {
  const CallersStream other;
  void* block = nullptr;
  EXPECT_TRUE(stream->survives_capture([&] {
    on_a_thread(cudaStreamCaptureModeRelaxed, [&] {
      EXPECT_EQ(cudaMalloc(&block, 1), cudaSuccess);
      EXPECT_EQ(cudaFree(block), cudaSuccess);
      EXPECT_EQ(cudaHostAlloc(&block, 1, cudaHostAllocPortable), cudaSuccess);
      EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
      EXPECT_EQ(cudaStreamSynchronize(other.get()), cudaSuccess);
    });
  }));
  EXPECT_FALSE(stream->survives_capture([&] {
    on_a_thread(cudaStreamCaptureModeGlobal,
                [&] { EXPECT_EQ(cudaMalloc(&block, 1), cudaErrorStreamCaptureUnsupported); });
  }));
}

TEST_F(StreamAssumptions, AWaitSpoilsItsStreamsCaptureAndTheStreamWorksAfterwards) {
  EXPECT_FALSE(stream->survives_capture(
      [&] { EXPECT_EQ(cudaStreamSynchronize(stream->get()), cudaErrorStreamCaptureUnsupported); }));
  EXPECT_TRUE(stream->survives_capture([&] { queue_round_trip(stream->get()); }));
}

TEST_F(StreamAssumptions, AGraphReadsMemoryWhenItRunsOnAnyStreamAndMayGoOnceLaunched) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  host[0] = 1;
  host[1] = 0;
  ASSERT_EQ(cudaStreamBeginCapture(stream->get(), cudaStreamCaptureModeThreadLocal), cudaSuccess);
  queue_round_trip(stream->get());
  ASSERT_EQ(cudaStreamEndCapture(stream->get(), &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
  cudaGraphDestroy(graph);
  cudaDeviceSynchronize();
  EXPECT_EQ(host[1], 0);

  host[0] = 2;
  EXPECT_EQ(cudaGraphLaunch(executable, cudaStreamLegacy), cudaSuccess);
  cudaGraphExecDestroy(executable);
  cudaStreamSynchronize(cudaStreamLegacy);
  EXPECT_EQ(host[1], 2);
}

}  // namespace
}  // namespace tare::internal
