// The simulator's own tests: each plants one kind of mistake, and sees it caught.
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <thread>

#include "tests/cudasim/control.h"
#include "tests/cudasim/driver.h"
#include "tests/cudasim/kernel.h"
#include "tests/cudasim/plain_product.h"

namespace cudasim {
namespace {

constexpr size_t count = 64;
constexpr size_t bytes = count * sizeof(float);
constexpr size_t granule = size_t{2} << 20U;

void fill(float* values, float value) { values[threadIdx.x] = value; }

void add_one(float* values) { ++values[threadIdx.x]; }

/// Each thread reads its neighbour's number.
void pass_along(float* values, bool with_barrier) {
  auto* shared = shared_memory<float>();
  shared[threadIdx.x] = static_cast<float>(threadIdx.x);
  if (with_barrier) {
    __syncthreads();
  }
  values[threadIdx.x] = shared[threadIdx.x == 0 ? 0 : threadIdx.x - 1];
}

void sum_lanes(float* values) {
  auto sum = static_cast<float>(threadIdx.x);
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(~0U, sum, distance);
  }
  values[threadIdx.x] = sum;
}

void leave_early() {
  if (threadIdx.x > 0) {
    __syncthreads();
  }
}

class Simulator : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // The other style forks, which is a mistake.
    start({.devices = {size_t{64} << 20U, size_t{64} << 20U}});
  }
  void TearDown() override {
    stop();
    restart();
  }

  void start(const Settings& settings) {
    restart(settings);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(reinterpret_cast<void**>(&device), bytes);
    cudaHostAlloc(reinterpret_cast<void**>(&host), bytes, cudaHostAllocPortable);
  }

  void stop() const {
    cudaStreamSynchronize(stream);
    cudaFree(device);
    cudaFreeHost(host);
    cudaStreamDestroy(stream);
  }

  template <typename... Parameters>
  void run(void (*kernel)(Parameters...), std::type_identity_t<Parameters>... arguments) {
    launch(kernel, 1, count, bytes, stream, arguments...);
  }

  std::span<float> download() const {
    cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return {host, count};
  }

  /// Two granules of addresses, with the first mapped and no access granted.
  static CUdeviceptr map_one_granule() {
    CUdeviceptr start = 0;
    CUmemGenericAllocationHandle chunk = 0;
    const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    DRIVER(cuMemAddressReserve)(&start, 2 * granule, 0, 0, 0);
    DRIVER(cuMemCreate)(&chunk, granule, &properties, 0);
    DRIVER(cuMemMap)(start, granule, 0, chunk, 0);
    return start;
  }

  static float* grant(CUdeviceptr start, size_t size) {
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemSetAccess)(start, size, &access, 1);
    return std::bit_cast<float*>(start);
  }

  /// Null if the capture was spoiled.
  cudaGraphExec_t captured(const std::function<void()>& work,
                           cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, mode);
    work();
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) {
      cudaGraphInstantiate(&executable, graph, 0);
      cudaGraphDestroy(graph);
    }
    return executable;
  }

  cudaStream_t stream = nullptr;
  float* device = nullptr;
  float* host = nullptr;
};

TEST_F(Simulator, NewMemoryHoldsNanAndIsHiddenFromTheHost) {
  EXPECT_THAT(download(), testing::Each(testing::IsNan()));
  EXPECT_DEATH(*static_cast<volatile float*>(device) = 0, "");
}

TEST_F(Simulator, WorkRunsAsLateAsItMayAndOnlyOnTheStreamThatIsWaitedFor) {
  cudaStream_t other = nullptr;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  launch(fill, 1, count, 0, other, device, 1);
  EXPECT_TRUE(std::isnan(download()[0]));
  cudaStreamSynchronize(other);
  EXPECT_EQ(download()[0], 1);
  cudaStreamDestroy(other);
}

TEST_F(Simulator, AnEventCoversOnlyTheWorkBeforeIt) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  EXPECT_DEATH(cudaEventSynchronize(event), "rule S3");
  launch(fill, 1, count, 0, cudaStreamPerThread, device, 1);
  cudaEventRecord(event, cudaStreamLegacy);  // Which waits for the thread's own stream.
  launch(fill, 1, count, 0, cudaStreamLegacy, device, 2);
  EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
  cudaStreamWaitEvent(stream, event, cudaEventWaitDefault);
  EXPECT_EQ(download()[0], 1);
  EXPECT_EQ(cudaEventQuery(event), cudaSuccess);
  cudaDeviceSynchronize();
  EXPECT_EQ(download()[0], 2);
  cudaEventDestroy(event);
}

TEST_F(Simulator, AMissingBarrierShowsInOneOfTheThreadOrders) {
  stop();
  start({.reversed = true});
  run(pass_along, device, true);
  EXPECT_EQ(download()[5], 4);
  run(pass_along, device, false);
  EXPECT_TRUE(std::isnan(download()[5]));
}

TEST_F(Simulator, ShufflesStayWithinAWarp) {
  run(sum_lanes, device);
  EXPECT_EQ(download()[31], 496);
  EXPECT_EQ(download()[32], 496 + 32 * 32);
}

TEST_F(Simulator, AnErrorStaysInTheSlotUntilItIsRead) {
  void* block = nullptr;
  EXPECT_EQ(cudaMalloc(&block, size_t{65} << 20U), cudaErrorMemoryAllocation);
  run(fill, device, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  launch(fill, 0, count, 0, stream, device, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  fail_calls({"cudaMalloc"}, 0);
  EXPECT_EQ(cudaMalloc(&block, 1), cudaErrorMemoryAllocation);
}

TEST_F(Simulator, CountsCopiesFromPageableMemory) {
  std::array<float, count> pageable{};
  cudaMemcpyAsync(device, pageable.data(), bytes, cudaMemcpyHostToDevice, stream);
  download();
  EXPECT_EQ(counts().pageable_copies, 1);
}

TEST_F(Simulator, CatchesMistakesWithMemory) {
  std::array<float, count> pageable{};
  EXPECT_DEATH(run(fill, pageable.data(), 1), "rule M3");
  EXPECT_DEATH((run(fill, device, 1), cudaFree(device)), "rule M2");
  EXPECT_DEATH(cudaFree(device + 1), "rule M2");
  EXPECT_DEATH(cudaFree(host), "rule M2");
  EXPECT_DEATH(
      (cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream), cudaFreeHost(host)),
      "rule M5");
  EXPECT_DEATH((run(fill, device + 1, 1), stop()), "rule P2");
  EXPECT_DEATH(restart(), "rule P1");
  EXPECT_DEATH(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDeviceToHost, stream), "rule C1");
  EXPECT_DEATH(cudaMemcpyAsync(device + 1, host, bytes, cudaMemcpyHostToDevice, stream), "rule C1");
}

TEST_F(Simulator, CatchesMistakesWithVirtualMemory) {
  EXPECT_DEATH(run(fill, std::bit_cast<float*>(map_one_granule()), 1), "rule V7");
  EXPECT_DEATH(grant(map_one_granule(), 2 * granule), "rule V7");
  EXPECT_DEATH(DRIVER(cuMemUnmap)(map_one_granule(), granule / 2), "rule V8");
  const auto unmap_in_use = [&] {
    const CUdeviceptr start = map_one_granule();
    run(fill, grant(start, granule), 1);
    DRIVER(cuMemUnmap)(start, granule);
  };
  EXPECT_DEATH(unmap_in_use(), "rule V9");
  EXPECT_DEATH(DRIVER(cuMemRelease)(12345678), "rule V10");
  EXPECT_DEATH(DRIVER(cuMemAddressFree)(map_one_granule(), 2 * granule), "rule V11");
  CUdeviceptr start = 0;
  EXPECT_DEATH(DRIVER(cuMemAddressReserve)(&start, 4096, 0, 0, 0), "rule V3");
}

TEST_F(Simulator, CatchesMistakesWithLaunchesAndCublas) {
  EXPECT_DEATH(launch(fill, 1, count, 0, nullptr, device, 1), "rule S2");
  EXPECT_DEATH((cudaSetDevice(1), run(fill, device, 1)), "rule S7");
  EXPECT_DEATH((cudaSetDevice(1), cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                run(fill, device, 1)),
               "rule S8");
  EXPECT_DEATH(launch(fill, 1, 512, 0, stream, device, 1), "rule L5");
  EXPECT_DEATH((run(leave_early), download()), "rule L6");
  EXPECT_DEATH((launch(pass_along, 1, count, 4, stream, device, true), download()), "rule L3");
  EXPECT_DEATH((PlainProduct{device, device + 8, device + 10}.run(stream)), "rule B3");
  EXPECT_DEATH((PlainProduct{device, device + 8, device + 60}.run(stream)), "rule M3");
  EXPECT_DEATH((PlainProduct{device, device + 8, device + 20}.run(stream, 4)), "rule B9");
  EXPECT_DEATH((PlainProduct{device, device + 8, device + 20, device + 41}.run(stream)),
               "rule LT6");
  EXPECT_DEATH(
      (PlainProduct{.a = device, .b = device + 8, .d = device + 20, .alignment = 256}.run(stream)),
      "rule LT3");
  EXPECT_DEATH(PlainProduct().layout(1, 1, int64_t{1} << 31U, 0), "rule LT8");
  EXPECT_DEATH(cublasLtDestroy(nullptr), "rule LT1");
}

TEST_F(Simulator, AGraphRunsOnlyWhenLaunchedAndKeepsItsArguments) {
  float value = 1;
  cudaGraphExec_t graph = captured([&] { run(fill, device, value); });
  EXPECT_TRUE(std::isnan(download()[0]));
  value = 2;
  cudaGraphLaunch(graph, stream);
  cudaGraphExecDestroy(graph);
  EXPECT_EQ(download()[0], 1);
}

TEST_F(Simulator, LaunchesOfOneGraphFollowEachOtherOnAnyStreams) {
  cudaGraphExec_t graph = captured([&] { run(add_one, device); });
  run(fill, device, 0);
  cudaGraphLaunch(graph, stream);
  cudaGraphLaunch(graph, cudaStreamPerThread);
  cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, cudaStreamPerThread);
  cudaStreamSynchronize(cudaStreamPerThread);
  EXPECT_EQ(host[0], 2);
  cudaGraphExecDestroy(graph);
}

TEST_F(Simulator, AForbiddenCallSpoilsACapture) {
  void* block = nullptr;
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, stream);
  const auto elsewhere = [](const auto& call) { std::thread(call).join(); };
  EXPECT_EQ(captured([&] { cudaStreamSynchronize(stream); }), nullptr);
  EXPECT_EQ(captured([&] { cudaMalloc(&block, 1); }), nullptr);
  EXPECT_EQ(captured([&] { cudaStreamWaitEvent(stream, event, 0); }), nullptr);
  EXPECT_EQ(captured([&] { elsewhere(cudaDeviceSynchronize); }), nullptr);
  EXPECT_EQ(
      captured([&] { elsewhere([&] { cudaMalloc(&block, 1); }); }, cudaStreamCaptureModeGlobal),
      nullptr);
  EXPECT_EQ(block, nullptr);
  cudaEventDestroy(event);
}

TEST_F(Simulator, CatchesMistakesWithGraphs) {
  std::array<float, count> pageable{};
  const auto upload = [&] {
    cudaMemcpyAsync(device, pageable.data(), bytes, cudaMemcpyHostToDevice, stream);
  };
  EXPECT_DEATH(captured(upload), "rule G7");
  const auto launch_stale = [&] {
    cudaGraphExec_t graph = captured([&] { run(fill, device, 1); });
    cudaFree(device);
    cudaGraphLaunch(graph, stream);
  };
  EXPECT_DEATH(launch_stale(), "rule G7");
  EXPECT_DEATH(captured([&] { cudaFreeAsync(device, stream); }), "rule G3");
  cudaEvent_t event = nullptr;
  EXPECT_DEATH((cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
                captured([&] { cudaEventRecord(event, stream); })),
               "rule G5");
  EXPECT_DEATH(
      (stop(), cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal), restart()),
      "rule G6");
}

TEST_F(Simulator, CatchesACallInAForkedChild) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_DEATH(cudaFree(device), "rule X11");
}

}  // namespace
}  // namespace cudasim
