// The SIMD loops of a depthwise convolution, and of one whose groups are narrower than a vector.
#pragma once

#include "ops/conv/images.h"
#include "ops/conv/window.h"
#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

struct Depthwise {
  Images<const float> input;
  Images<float> output;
  Window window;
  /// A row of channels for each tap. With wider groups there is such a set for each `turn` below
  /// their width, in which channel `c` has its weight for the filter `c ^ turn`.
  const float* weights;
  FloatEpilogue epilogue;
  /// The channels and filters of a group. If not 1, it divides a vector, vectors divide the
  /// channels, and the window slides.
  int64_t group_width = 1;
};

/// Whether neighbouring windows share their loads, which is much faster.
inline bool slides(const WindowAxis& across) { return across.dilation == 1 && across.stride <= 2; }

/// Computes one row of one output image, but for the epilogue's chain.
void convolve_depthwise_row(const Depthwise& job, int64_t image, int64_t y);

}  // namespace tare::internal
