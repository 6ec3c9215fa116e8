// Copies the pixels under a convolution's taps into the rows of a matrix, with SIMD.
#pragma once

#include <span>

#include "ops/conv/images.h"

namespace tare::internal {

/// Taps that lie side by side in the input, from a place relative to the window's origin.
struct TapRun {
  int64_t y;
  int64_t x;
  int64_t length;
};

/// A grid of windows over every image. They are numbered by image, then row, then column.
struct PatchGrid {
  int64_t height;
  int64_t width;
  int64_t stride_y;
  int64_t stride_x;
  /// The first window's origin in the input.
  int64_t top;
  int64_t left;
};

struct Patches {
  Images<const float> input;
  PatchGrid grid;
  std::span<const TapRun> runs;
  /// Unless these are all the channels, each run must have one tap.
  int64_t first_channel;
  int64_t channels;
};

/// Floats past the last row that `gather_patches` may write.
inline constexpr int64_t gather_overrun = 16;

/// Writes one row for each of `count` windows from `first` on. Taps outside the image give zeros.
void gather_patches(const Patches& patches, int64_t first, int64_t count, float* rows);

}  // namespace tare::internal
