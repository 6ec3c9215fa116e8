// The SIMD loop of a depthwise convolution of bytes.
#pragma once

#include "ops/cpu/depthwise.h"
#include "ops/quantized/integer_gemm.h"

namespace tare::internal {

/// It multiplies in float32, whose 24 bits hold a sum of this many products of bytes exactly.
inline constexpr int64_t most_exact_taps = (1 << 24) / (255 * 255);

/// `weights` has a row of channels for each tap, less their zero points, and may be read for a
/// vector past its end. The input is made unsigned first.
void convolve_depthwise_bytes(const ByteWindows& input, const float* weights, const Finish& finish,
                              const RowPart& part);

}  // namespace tare::internal
