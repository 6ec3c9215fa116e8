// The three transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), with SIMD across channels.
#pragma once

#include "ops/conv/images.h"
#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

/// The square of the output whose corner is (y, x). With `side` pixels along each edge, it has
/// (side + 2)^2 points in the transformed domain.
struct WinogradTile {
  int side;
  int64_t image;
  int64_t y;
  int64_t x;
  /// Between its pixels, and between those of its window: the dilation.
  int64_t step_down;
  int64_t step_across;
};

/// From nine rows of `width` weights, a whole number of vectors, to a row for each point.
void transform_weights(int side, const float* taps, int64_t width, float* points,
                       int64_t point_stride);

/// Writes a row of all the channels for each point. Here the tile's corner is that of its window
/// in the input, and whatever lies outside the image counts as zero.
void transform_input(const Images<const float>& input, const WinogradTile& tile, float* points,
                     int64_t point_stride);

/// The way back, with the epilogue. Pixels outside the image are dropped.
void transform_output(const float* points, int64_t point_stride, const WinogradTile& tile,
                      const FloatEpilogue& epilogue, const Images<float>& output);

}  // namespace tare::internal
