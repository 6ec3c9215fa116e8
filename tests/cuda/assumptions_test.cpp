// What the simulator answers in CUDA's name. The same tests run on a GPU, which keeps it honest.
#include <bit>
#include <cmath>
#include <numeric>

#include "tests/cuda/cuda_test.h"
#include "tests/cudasim/driver.h"
#include "tests/cudasim/plain_product.h"

namespace tare::internal {
namespace {

constexpr size_t float_count = 1 << 16U;
constexpr size_t bytes = float_count * sizeof(float);
/// Large enough to stand out from what the driver takes for itself.
constexpr size_t chunk_bytes = size_t{64} << 20U;
constexpr size_t more_than_any_gpu = size_t{1} << 42U;
constexpr CUmemAllocationProp on_the_gpu{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

class Assumptions : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    if (!IsSkipped()) {
      ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
      ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&device), bytes), cudaSuccess);
      ASSERT_EQ(cudaHostAlloc(reinterpret_cast<void**>(&host), bytes, cudaHostAllocPortable),
                cudaSuccess);
    }
  }

  void TearDown() override {
    if (!IsSkipped()) {
      cudaFreeHost(host);
      cudaFree(device);
      cudaStreamDestroy(stream);
      cudaGetLastError();
    }
    CudaTest::TearDown();
  }

  void copy(const void* source, void* destination, cudaMemcpyKind kind) const {
    ASSERT_EQ(cudaMemcpyAsync(destination, source, bytes, kind, stream), cudaSuccess);
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  }

  cudaStream_t stream = nullptr;
  float* device = nullptr;
  float* host = nullptr;
};

TEST_F(Assumptions, RunningOutOfMemoryIsRecoverableAndStaysInTheErrorSlot) {
  void* block = nullptr;
  EXPECT_EQ(cudaMalloc(&block, more_than_any_gpu), cudaErrorMemoryAllocation);
  ASSERT_EQ(cudaMalloc(&block, 1), cudaSuccess);
  EXPECT_EQ(std::bit_cast<uintptr_t>(block) % 256, 0);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  cudaFree(block);

  CUmemGenericAllocationHandle chunk = 0;
  EXPECT_EQ(DRIVER(cuMemCreate)(&chunk, more_than_any_gpu, &on_the_gpu, 0),
            CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess) << "the driver's errors are not the runtime's";
}

TEST_F(Assumptions, ADeviceThatDoesNotExistIsRefused) {
  EXPECT_EQ(cudaSetDevice(999), cudaErrorInvalidDevice);
}

TEST_F(Assumptions, AnUnknownDriverFunctionIsNullAndAFutureVersionIsAnError) {
  void* function = &function;
  EXPECT_EQ(cudaGetDriverEntryPointByVersion("cuNothing", &function, 10020, 0, nullptr),
            cudaSuccess);
  EXPECT_EQ(function, nullptr);
  EXPECT_EQ(cudaGetDriverEntryPointByVersion("cuMemMap", &function, 99000, 0, nullptr),
            cudaErrorInvalidValue);
}

TEST_F(Assumptions, APointerTellsWhatKindOfMemoryItIsIn) {
  const auto kind_of = [](const void* pointer) {
    cudaPointerAttributes attributes{};
    EXPECT_EQ(cudaPointerGetAttributes(&attributes, pointer), cudaSuccess);
    return attributes.type;
  };
  EXPECT_EQ(kind_of(host + 5), cudaMemoryTypeHost);
  EXPECT_EQ(kind_of(device + 5), cudaMemoryTypeDevice);
  EXPECT_EQ(kind_of(&float_count), cudaMemoryTypeUnregistered);
}

TEST_F(Assumptions, ACopyMaySpanMappingsWhoseChunksHaveBeenReleased) {
  CUdeviceptr start = 0;
  ASSERT_EQ(DRIVER(cuMemAddressReserve)(&start, 2 * chunk_bytes, 0, 0, 0), CUDA_SUCCESS);
  for (const CUdeviceptr at : {start, start + chunk_bytes}) {
    CUmemGenericAllocationHandle chunk = 0;
    ASSERT_EQ(DRIVER(cuMemCreate)(&chunk, chunk_bytes, &on_the_gpu, 0), CUDA_SUCCESS);
    ASSERT_EQ(DRIVER(cuMemMap)(at, chunk_bytes, 0, chunk, 0), CUDA_SUCCESS);
    ASSERT_EQ(DRIVER(cuMemRelease)(chunk), CUDA_SUCCESS);
  }
  const CUmemAccessDesc access{on_the_gpu.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ASSERT_EQ(DRIVER(cuMemSetAccess)(start, 2 * chunk_bytes, &access, 1), CUDA_SUCCESS);

  auto* across = std::bit_cast<float*>(start + chunk_bytes - bytes / 2);
  std::fill_n(host, float_count, 7);
  copy(host, across, cudaMemcpyHostToDevice);
  std::fill_n(host, float_count, 0);
  copy(across, host, cudaMemcpyDeviceToHost);
  EXPECT_EQ(std::count(host, host + float_count, 7), float_count);

  EXPECT_EQ(DRIVER(cuMemUnmap)(start, chunk_bytes), CUDA_SUCCESS);
  EXPECT_EQ(DRIVER(cuMemUnmap)(start + chunk_bytes, chunk_bytes), CUDA_SUCCESS);
  EXPECT_EQ(DRIVER(cuMemAddressFree)(start, 2 * chunk_bytes), CUDA_SUCCESS);
}

TEST_F(Assumptions, ProductsWithASharedOperandAndABiasMatchATripleLoop) {
  std::iota(host, host + float_count, 0.0F);
  copy(host, device, cudaMemcpyHostToDevice);
  const cudasim::PlainProduct product{
      .a = device, .b = device + 8, .d = device + 40, .bias = device + 32, .batches = 2};
  ASSERT_EQ(product.run(stream), CUBLAS_STATUS_SUCCESS);
  copy(device, host, cudaMemcpyDeviceToHost);
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 10; ++column) {
      int expected = (40 + column * 3 + row) + (32 + row);
      for (int step = 0; step < 2; ++step) {
        expected += 2 * (row * 2 + step) * (8 + column * 2 + step);
      }
      EXPECT_EQ(host[40 + column * 3 + row], expected);
    }
  }
}

TEST_F(Assumptions, ABetaOfZeroIgnoresNan) {
  std::fill_n(host, float_count, NAN);
  std::fill_n(host, 20, 1);
  copy(host, device, cudaMemcpyHostToDevice);
  const cudasim::PlainProduct product{.a = device, .b = device + 8, .d = device + 40, .beta = 0};
  ASSERT_EQ(product.run(stream), CUBLAS_STATUS_SUCCESS);
  copy(device, host, cudaMemcpyDeviceToHost);
  EXPECT_THAT(std::span(host + 40, 15), testing::Each(4));
}

TEST_F(Assumptions, CublasRefusesAShortLeadingDimension) {
  const cudasim::PlainProduct product{
      .a = device, .b = device + 8, .d = device + 40, .a_leading = 1};
  EXPECT_EQ(product.run(stream), CUBLAS_STATUS_INVALID_VALUE);
}

}  // namespace
}  // namespace tare::internal
