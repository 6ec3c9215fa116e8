#include "ops/cpu/patch_product.h"

#include <algorithm>
#include <array>

namespace tare::internal {
namespace {

constexpr int64_t longest_slice = 512;

}  // namespace

PatchProduct::PatchProduct(const TapLine& down, const TapLine& across, int64_t channels, bool dense)
    : down_(down),
      across_(across),
      channels_(channels),
      has_runs_(dense && across.step == 1),
      slice_taps_(longest_slice / std::clamp<int64_t>(channels, 1, longest_slice)) {}

int64_t PatchProduct::scratch_size(int64_t rows) const {
  return round_up(rows * std::min(slice_taps_, tap_count()) * channels_, 16) + gather_overrun;
}

void PatchProduct::multiply(Gemm gemm, const Images<const float>& input, int64_t first_channel,
                            const PatchGrid& grid, int64_t first_patch, float* scratch) const {
  gemm.a = scratch;
  if (depth() == 0) {
    internal::multiply(gemm);
    return;
  }
  // With a wide dilation, whole rows of taps lie outside the image.
  const int64_t first_row = first_patch / grid.width;
  const int64_t last_row = (first_patch + gemm.rows - 1) / grid.width;
  const bool may_skip =
      slice_taps_ < tap_count() && first_row / grid.height == last_row / grid.height;
  const auto is_padding = [&](int64_t begin, int64_t end) {
    const auto [low, high] =
        std::minmax({down_[begin / across_.count], down_[(end - 1) / across_.count]});
    return may_skip && (grid.top + last_row % grid.height * grid.stride_y + high < 0 ||
                        grid.top + first_row % grid.height * grid.stride_y + low >= input.height);
  };
  std::array<TapRun, longest_slice> runs;
  for (int64_t begin = 0; begin < tap_count(); begin += slice_taps_) {
    const int64_t end = std::min(begin + slice_taps_, tap_count());
    if (is_padding(begin, end)) {
      // The first and the last slice also apply the epilogue.
      const int64_t edge = begin == 0 ? 0 : depth();
      if (begin == 0 || end == tap_count()) {
        multiply_part(gemm, edge, edge);
      }
      continue;
    }
    size_t count = 0;
    for (int64_t tap = begin; tap < end; ++count) {
      const int64_t column = tap % across_.count;
      const int64_t length = has_runs_ ? std::min(across_.count - column, end - tap) : 1;
      runs[count] = {down_[tap / across_.count], across_[column], length};
      tap += length;
    }
    gather_patches({input, grid, std::span(runs).first(count), first_channel, channels_},
                   first_patch, gemm.rows, scratch);
    gemm.a_stride = (end - begin) * channels_;
    multiply_part(gemm, begin * channels_, end * channels_);
  }
}

}  // namespace tare::internal
