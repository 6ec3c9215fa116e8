// Error checks and the current device, for all code that calls the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

namespace tare::internal::cuda {

/// Throws OutOfMemory or a device error that names `call`. It clears the thread's last error, or
/// the caller's next launch would get the blame.
void check(cudaError_t status, const char* call);

/// For destructors, which must survive a failed device and a runtime that is shutting down.
void ignore(cudaError_t status) noexcept;

/// Makes a device the thread's current one while it lives.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int device_;
  int earlier_ = 0;
};

/// Runs `release` with the device current if it can be made so, and never throws.
template <typename Release>
void release_on(int device, const Release& release) noexcept {
  int earlier = device;
  ignore(cudaGetDevice(&earlier));
  ignore(earlier != device ? cudaSetDevice(device) : cudaSuccess);
  release();
  ignore(earlier != device ? cudaSetDevice(earlier) : cudaSuccess);
}

}  // namespace tare::internal::cuda
