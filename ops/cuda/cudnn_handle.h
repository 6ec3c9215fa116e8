// Runs convolutions through cuDNN, and remembers the plan for each form of them.
#pragma once

#include <map>

#include "ops/cuda/cudnn_plan.h"
#include "ops/cuda/stream.h"

namespace tare::internal::cuda {

/// Each stream makes one at first need, and one thread at a time uses it.
class CudnnHandle {
 public:
  /// `addresses` are in the order of CudnnConvolution::Operand. False if cuDNN is not installed,
  /// or has no way to do it.
  static bool try_convolve(const CudnnConvolution& convolution,
                           const std::array<const void*, 4>& addresses, void* workspace,
                           CudaStream& stream);

  CudnnHandle(const CudnnLibrary& library, int device);
  CudnnHandle(const CudnnHandle&) = delete;
  CudnnHandle& operator=(const CudnnHandle&) = delete;
  ~CudnnHandle();

 private:
  using Plans = std::map<CudnnConvolution, std::optional<CudnnDescriptor>>;

  const CudnnLibrary& library_;
  int device_;
  cudnnHandle_t handle_ = nullptr;
  std::unique_ptr<Plans> plans_ = std::make_unique<Plans>();
};

}  // namespace tare::internal::cuda
