// The most floating-point operations that one core can do.
#pragma once

namespace tare::internal {

/// In FLOP/s, from multiply-adds that touch no memory, with the SIMD target that kernels use.
double measure_fma_peak();

}  // namespace tare::internal
