// The window of a pool, for the kernels of every device. Both layouts are planes of pixels, each
// with some values side by side: one if row-major, and all the channels if channels-last.
#pragma once

#include "ops/conv/window.h"

namespace tare::internal {

/// What the sum over a window is divided by.
enum class PoolDivisor : uint8_t { pixels, pixels_and_padding, one };

inline PoolDivisor pool_divisor(const Node& node) {
  if (node.op == "tare.SumPool") {
    return PoolDivisor::one;
  }
  return node.flag("count_include_pad") ? PoolDivisor::pixels_and_padding : PoolDivisor::pixels;
}

/// One position of the window.
struct PoolPlace {
  const Window& window;
  int64_t plane;
  int64_t z;
  int64_t y;
  int64_t x;

  /// Visits the input pixels under the window, numbered across all the planes.
  template <typename Visit>
  constexpr void for_each_pixel(const Visit& visit) const {
    const auto& [depth, height, width, rank] = window;
    const WindowAxis::Taps slices = depth.taps_inside(z);
    const WindowAxis::Taps rows = height.taps_inside(y);
    const WindowAxis::Taps columns = width.taps_inside(x);
    for (int64_t i = slices.begin; i < slices.end; ++i) {
      for (int64_t j = rows.begin; j < rows.end; ++j) {
        const int64_t row =
            (plane * depth.input + depth.position(z, i)) * height.input + height.position(y, j);
        for (int64_t k = columns.begin; k < columns.end; ++k) {
          visit(row * width.input + width.position(x, k));
        }
      }
    }
  }

  /// A window that overhangs even the padding never counts that part.
  constexpr int64_t count(PoolDivisor divisor) const {
    if (divisor == PoolDivisor::one) {
      return 1;
    }
    const bool with_padding = divisor == PoolDivisor::pixels_and_padding;
    const auto along = [&](const WindowAxis& axis, int64_t place) {
      const WindowAxis::Taps taps =
          with_padding ? axis.taps_between(place, -axis.pad_before, axis.input + axis.pad_after)
                       : axis.taps_inside(place);
      return taps.end - taps.begin;
    };
    return along(window.depth, z) * along(window.height, y) * along(window.width, x);
  }

  /// What MaxPool gives as the index of one of a pixel's `inner` values.
  constexpr int64_t index_of(int64_t pixel, int64_t inner, int64_t channel,
                             bool column_major) const {
    const int64_t position = pixel % window.input_size();
    const int64_t column = position % window.width.input;
    const int64_t row = position / window.width.input % window.height.input;
    const int64_t slice = position / window.width.input / window.height.input;
    return (plane * inner + channel) * window.input_size() +
           (column_major ? (column * window.height.input + row) * window.depth.input + slice
                         : position);
  }
};

inline int64_t values_in_a_pixel(const Tensor& tensor) {
  return tensor.layout() == Layout::channels_last ? tensor.shape()[1] : 1;
}

}  // namespace tare::internal
