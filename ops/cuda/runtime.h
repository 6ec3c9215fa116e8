// Error checks for all code that calls CUDA, and the way to the driver's functions.
#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace tare::internal::cuda {

/// Throws OutOfMemory or a device error that names `call`. It clears the thread's last error, or
/// the caller's next launch would get the blame.
void check(cudaError_t status, const char* call);
void check(CUresult status, const char* call);
void check(cublasStatus_t status, const char* call);

/// For destructors, which must survive a failed device.
void ignore(cudaError_t status) noexcept;
void ignore(cublasStatus_t status) noexcept;

/// Whether what is queued on it now would be captured, or would spoil another stream's capture.
bool is_caught_in_a_capture(cudaStream_t stream);

/// As CUDA 11.0 declared it. Linking to the driver would keep a program from starting where there
/// is none.
void* driver_function(const char* name);

template <typename Pointer>
Pointer look_up(const char* name) {
  return reinterpret_cast<Pointer>(driver_function(name));
}

}  // namespace tare::internal::cuda
