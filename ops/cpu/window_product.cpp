#include "ops/cpu/window_product.h"

#include <algorithm>

#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"

namespace tare::internal {

std::optional<WindowProduct> WindowProduct::if_better(const Window& window, const Shape& weights,
                                                      int64_t groups) {
  constexpr int64_t most_filters = 64;
  // Each row of the output is a product of its own, which needs a few whole tiles.
  constexpr int64_t least_width = 24;
  // Past these, the copy is no longer small, or the weights no longer stay in cache.
  constexpr int64_t longest_step = 4;
  constexpr int64_t most_depth = 1024;
  const WindowAxis& down = window.height;
  const WindowAxis& across = window.width;
  const bool is_compact = down.extent() <= 16 && across.extent() <= 128 &&
                          std::max(down.stride, across.stride) <= longest_step &&
                          weights[1] * groups <= 256;
  if (!is_compact || window.tap_count() == 1 || across.output < least_width || weights[1] == 0 ||
      weights[0] / groups > most_filters || weights[1] * window.tap_count() > most_depth) {
    return std::nullopt;
  }
  return WindowProduct(window, weights[1] * groups, groups);
}

WindowProduct::WindowProduct(const Window& window, int64_t channels, int64_t groups)
    : window_(window),
      groups_(groups),
      blocks_down_(ceil_divide<int64_t>(window.height.output, 4)),
      blocks_across_(ceil_divide<int64_t>(window.width.output, channels > 32 ? 96 : 240)),
      height_(ceil_divide(window.height.output, blocks_down_)),
      width_(ceil_divide(window.width.output, blocks_across_)),
      padded_{nullptr, 1, (height_ - 1) * window.height.stride + window.height.extent(),
              (width_ - 1) * window.width.stride + window.width.extent(), channels} {
  const WindowAxis& across = window.width;
  const bool rows_lie_together = groups == 1 && across.dilation == 1;
  for (int64_t y = 0; y < window.height.kernel; ++y) {
    for (int64_t x = 0; x < (rows_lie_together ? 1 : across.kernel); ++x) {
      pieces_.push_back(padded_.offset(0, y * window.height.dilation, x * across.dilation));
    }
  }
}

void WindowProduct::pad(const Images<const float>& input, int64_t image, int64_t y, int64_t x,
                        float* scratch) const {
  const int64_t left = window_.width.position(x, 0);
  const int64_t begin = std::max<int64_t>(left, 0);
  const int64_t end = std::min(left + padded_.width, input.width);
  for (int64_t row = 0; row < padded_.height; ++row) {
    const int64_t source = window_.height.position(y, 0) + row;
    float* next = scratch + padded_.offset(0, row, 0);
    if (source >= 0 && source < input.height && begin < end) {
      next = std::fill_n(next, (begin - left) * input.channels, 0.0F);
      next = std::copy_n(input.data + input.offset(image, source, begin),
                         (end - begin) * input.channels, next);
    }
    std::fill(next, scratch + padded_.offset(0, row + 1, 0), 0.0F);
  }
}

void WindowProduct::multiply(const Gemm& whole, const Images<const float>& input, int64_t block,
                             float* scratch) const {
  const WindowAxis& down = window_.height;
  const WindowAxis& across = window_.width;
  const int64_t image = block / blocks_in_an_image();
  const int64_t top = block / blocks_across_ % blocks_down_ * height_;
  const int64_t x = block % blocks_across_ * width_;
  const int64_t pixels = std::min(width_, across.output - x);
  const int64_t filters = whole.columns / groups_;
  const int64_t group_size = PackedLayout(whole.depth, filters).size();
  pad(input, image, top, x, scratch);
  for (int64_t y = top; y < std::min(top + height_, down.output) && pixels > 0; ++y) {
    const int64_t first = (image * down.output + y) * across.output + x;
    for (int64_t group = 0; group < groups_; ++group) {
      const FlushDenormals flush;
      Gemm gemm = block_of(whole, {first, pixels, group * filters, filters});
      gemm.a = scratch + padded_.offset(0, (y - top) * down.stride, 0) +
               group * input.channels / groups_;
      gemm.a_stride = across.stride * input.channels;
      gemm.pieces = pieces_;
      gemm.b = whole.b + group * group_size;
      gemm.next_b = nullptr;
      internal::multiply(gemm);
    }
    whole.epilogue.apply_chain(whole.c + first * whole.columns, pixels * whole.columns);
  }
}

}  // namespace tare::internal
