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
  /// The channels and filters of a group. If not 1, it divides a vector, the channels fill at
  /// least one, and the window slides.
  int64_t group_width = 1;
};

/// Whether neighbouring windows share their loads, which is much faster.
inline bool slides(const WindowAxis& across) { return across.dilation == 1 && across.stride <= 2; }

/// The pixels [begin, end) of one row of one output image.
struct RowPart {
  int64_t image;
  int64_t y;
  int64_t begin;
  int64_t end;
};

/// Flushes denormals, and leaves out the epilogue's chain.
void convolve_depthwise_row(const Depthwise& job, const RowPart& part);

/// From [channels, group width, height, width], into as many floats.
void pack_depthwise(const Tensor& weights, float* packed);

}  // namespace tare::internal
