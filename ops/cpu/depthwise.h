// The SIMD loop of a depthwise convolution.
#pragma once

#include "ops/conv/images.h"
#include "ops/conv/window.h"
#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

struct Depthwise {
  Images<const float> input;
  Images<float> output;
  Window window;
  /// A row of channels for each tap.
  const float* weights;
  FloatEpilogue epilogue;
};

/// Computes one row of one output image.
void convolve_depthwise_row(const Depthwise& job, int64_t image, int64_t y);

}  // namespace tare::internal
