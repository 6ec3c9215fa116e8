// Greedy suppression on CUDA.
#pragma once

#include "ops/cuda/kernel.h"
#include "ops/detection/non_max_suppression.h"

namespace tare::internal::cuda {

struct CudaSuppressor {
  static uint64_t scratch_bytes(int64_t rows, int64_t length);
  /// For each box, whether it is kept.
  static bool* run(KernelContext& context, const RankedBoxes& ranked);
};

}  // namespace tare::internal::cuda
