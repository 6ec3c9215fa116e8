#include "ops/cpu/patch_product.h"

namespace tare::internal {
namespace {

constexpr int64_t longest_slice = 512;

}  // namespace

void PatchProduct::add_tap(int64_t y, int64_t x) {
  if (slices_.empty() || depth() - slices_.back().begin + channels_ > longest_slice) {
    slices_.push_back({depth(), depth()});
  }
  std::vector<TapRun>& runs = slices_.back().runs;
  if (dense_ && !runs.empty() && runs.back().y == y && runs.back().x + runs.back().length == x) {
    ++runs.back().length;
  } else {
    runs.push_back({y, x, 1});
  }
  slices_.back().end += channels_;
}

int64_t PatchProduct::scratch_size(int64_t rows) const {
  // No slice is longer than the first.
  return round_up(rows * (slices_.empty() ? 0 : slices_.front().end), 16) + gather_overrun;
}

void PatchProduct::multiply(Gemm gemm, const Images<const float>& input, int64_t first_channel,
                            const PatchGrid& grid, int64_t first_patch, float* scratch) const {
  gemm.a = scratch;
  if (depth() == 0) {
    internal::multiply(gemm);
    return;
  }
  for (const Slice& slice : slices_) {
    gather_patches({input, grid, slice.runs, first_channel, channels_}, first_patch, gemm.rows,
                   scratch);
    gemm.a_stride = slice.end - slice.begin;
    multiply_part(gemm, slice.begin, slice.end);
  }
}

}  // namespace tare::internal
