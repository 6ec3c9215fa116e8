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

/// Shares the output among the threads, and applies the epilogue's chain after each part.
template <typename Convolve>
void for_each_row_part(const Images<float>& output, int64_t taps, const FloatEpilogue& epilogue,
                       ThreadPool& threads, const Convolve& convolve) {
  // A long row, such as a 1-D convolution's, is cut so that threads can share it.
  constexpr int64_t longest = 224;
  const int64_t parts = ceil_divide(output.width, longest);
  const int64_t cost = std::min(output.width, longest) * output.channels * taps / 4;
  threads.for_ranges(output.count * output.height * parts, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index / parts;
      const int64_t first = index % parts * longest;
      const RowPart part{row / output.height, row % output.height, first,
                         std::min(first + longest, output.width)};
      convolve(part);
      if (epilogue.chain != nullptr) {
        epilogue.apply_chain(output.data + output.offset(0, row, first),
                             (part.end - first) * output.channels);
      }
    }
  });
}

/// Flushes denormals, and leaves out the epilogue's chain.
void convolve_depthwise_row(const Depthwise& job, const RowPart& part);

/// From [channels, group width, height, width], into as many floats.
void pack_depthwise(const Tensor& weights, float* packed);

}  // namespace tare::internal
