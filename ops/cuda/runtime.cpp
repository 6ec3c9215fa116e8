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

void check(CUresult status, const char* call) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  TARE_CHECK_AS(device, status == CUDA_SUCCESS, "{} failed with driver error {}", call,
                static_cast<int>(status));
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) {
    return;
  }
  ignore(status);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    throw OutOfMemory(fmt::format("{} found no free memory", call), 0, 0, 0);
  }
  fail(ErrorCode::device, "{} failed: {}", call, cublasLtGetStatusString(status));
}

void ignore(cublasStatus_t status) noexcept {
  if (status != CUBLAS_STATUS_SUCCESS) {
    cudaGetLastError();
  }
}

void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) {
    cudaGetLastError();
  }
}

bool is_caught_in_a_capture(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(stream, &capture);
  if (status == cudaErrorStreamCaptureImplicit) {
    ignore(status);
    return true;
  }
  check(status, "cudaStreamIsCapturing");
  return capture != cudaStreamCaptureStatusNone;
}

void* driver_function(const char* name) {
  constexpr unsigned version = 11000;
  void* found = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableDefault, nullptr),
        "cudaGetDriverEntryPointByVersion");
  TARE_CHECK_AS(device, found != nullptr, "NVIDIA's driver has no {}", name);
  return found;
}

}  // namespace tare::internal::cuda
