#include "ops/cuda/stream.h"

#include <nvtx3/nvToolsExt.h>

#include <array>
#include <cstring>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {
namespace {

/// Below this much free memory, a handle that fails to start is taken to have run out of it.
constexpr uint64_t room_for_a_handle = 512 * mebibyte;

/// cuBLAS reports a lack of memory as "not initialized" as often as by name.
cublasLtHandle_t create_blas(int device) {
  cublasLtHandle_t handle = nullptr;
  const cublasStatus_t status = cublasLtCreate(&handle);
  if (status == CUBLAS_STATUS_SUCCESS) {
    return handle;
  }
  cudaGetLastError();
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  if (status == CUBLAS_STATUS_ALLOC_FAILED || free_bytes < room_for_a_handle) {
    throw OutOfMemory(
        fmt::format("cuBLAS cannot start on cuda:{} for lack of memory: {} of {} are free", device,
                    format_bytes(free_bytes), format_bytes(total_bytes)),
        0, total_bytes - free_bytes, total_bytes);
  }
  fail(ErrorCode::device, "cuBLAS cannot start on cuda:{}: {}", device,
       cublasLtGetStatusString(status));
}

template <size_t capacity>
__global__ void write_bytes(const __grid_constant__ std::array<uint8_t, capacity> bytes,
                            int64_t count, uint8_t* destination) {
  for (const int64_t index : grid_range(count)) {
    destination[index] = bytes[index];
  }
}

/// The bytes travel as the kernel's argument, which is copied during the launch.
template <size_t capacity>
void write_as_argument(CudaStream& stream, const void* source, uint64_t count, void* destination) {
  std::array<uint8_t, capacity> bytes{};
  std::memcpy(bytes.data(), source, count);
  launch_over(count, stream, write_bytes<capacity>, bytes, count,
              static_cast<uint8_t*>(destination));
}

}  // namespace

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) {
    return;
  }
  cudaGetLastError();
  if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  fail(ErrorCode::device, "{} failed: {}", call, cublasLtGetStatusString(status));
}

CudaStream::CudaStream(int device) : device_(device) {
  const DeviceScope scope(device);
  blas_ = create_blas(device);
  const cudaError_t status = cudaStreamCreateWithFlags(&own_, cudaStreamNonBlocking);
  if (status != cudaSuccess) {
    cublasLtDestroy(blas_);
    check(status, "cudaStreamCreateWithFlags");
  }
}

CudaStream::~CudaStream() {
  release_on(device_, [&] {
    cublasLtDestroy(blas_);
    ignore(cudaStreamDestroy(own_));
  });
}

void CudaStream::enter(void* foreign) {
  scope_.emplace(device_);
  current_ = foreign != nullptr ? static_cast<cudaStream_t>(foreign) : own_;
  counts = {};
}

void CudaStream::copy(const void* source, uint64_t bytes, void* destination, Direction direction) {
  constexpr std::array kinds{cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
                             cudaMemcpyDeviceToDevice};
  if (bytes > 0) {
    check(cudaMemcpyAsync(destination, source, bytes, kinds[static_cast<size_t>(direction)],
                          current_),
          "cudaMemcpyAsync");
  }
  counts.uploaded_bytes += direction == Direction::upload ? bytes : 0;
  counts.downloaded_bytes += direction == Direction::download ? bytes : 0;
}

void CudaStream::write_small(const void* source, uint64_t bytes, void* destination) {
  if (bytes > 0) {
    (bytes <= 64 ? write_as_argument<64> : write_as_argument<small_bytes>)(*this, source, bytes,
                                                                           destination);
  }
  counts.uploaded_bytes += bytes;
}

bool CudaStream::is_page_locked(const void* host) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "cudaPointerGetAttributes");
  return attributes.type == cudaMemoryTypeHost;
}

void CudaStream::wait() {
  ++counts.waits;
  check(cudaStreamSynchronize(current_), "cudaStreamSynchronize");
}

void CudaStream::begin_range(const char* name) { nvtxRangePushA(name); }

void CudaStream::end_range() noexcept { nvtxRangePop(); }

}  // namespace tare::internal::cuda
