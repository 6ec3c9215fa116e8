// The SIMD loop of a depthwise convolution.
#pragma once

#include "core/op/kernel.h"
#include "ops/conv/images.h"
#include "ops/conv/window.h"

namespace tare::internal {

struct Depthwise {
  Images<const float> input;
  Images<float> output;
  Window window;
  /// A row of channels for each tap.
  const float* weights;
  Epilogue epilogue;
};

/// Computes one row of one output image.
void convolve_depthwise_row(const Depthwise& job, int64_t image, int64_t y);

}  // namespace tare::internal
