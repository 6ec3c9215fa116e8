#include "ops/cuda/runtime.h"

#include "core/base/check.h"

namespace tare::internal::cuda {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) {
    return;
  }
  ignore(status);
  if (status == cudaErrorMemoryAllocation) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  fail(ErrorCode::device, "{} failed: {} (CUDA error {})", call, cudaGetErrorString(status),
       static_cast<int>(status));
}

void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) {
    cudaGetLastError();
  }
}

DeviceScope::DeviceScope(int device) : device_(device) {
  check(cudaGetDevice(&earlier_), "cudaGetDevice");
  check(cudaSetDevice(device), "cudaSetDevice");
}

DeviceScope::~DeviceScope() {
  if (earlier_ != device_) {
    ignore(cudaSetDevice(earlier_));
  }
}

}  // namespace tare::internal::cuda
