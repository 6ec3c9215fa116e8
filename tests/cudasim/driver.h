// DRIVER(cuMemMap) is that function of the driver, real or simulated, for a test to call.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace cudasim {

template <typename Function>
Function* driver(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 11000, cudaEnableDefault, nullptr);
  return reinterpret_cast<Function*>(function);
}

}  // namespace cudasim

#define DRIVER(name) ::cudasim::driver<decltype(name)>(#name)
