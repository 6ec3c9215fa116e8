// A convolution as a matrix product whose left side is gathered a little at a time.
#pragma once

#include "ops/cpu/gather_patches.h"
#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {

/// Evenly spaced taps along one axis, as places relative to the window's origin.
struct TapLine {
  int64_t count;
  int64_t first;
  int64_t step;

  int64_t operator[](int64_t tap) const { return first + tap * step; }
};

/// A grid of taps, in slices short enough that a block of their patches stays in cache.
class PatchProduct {
 public:
  /// The packed weights' rows go by `down`, then `across`, then channel. `channels` is how many
  /// each tap reads; `dense` says that those are all of the input's.
  PatchProduct(const TapLine& down, const TapLine& across, int64_t channels, bool dense);

  int64_t tap_count() const { return down_.count * across_.count; }
  int64_t depth() const { return tap_count() * channels_; }
  /// The floats that `multiply` needs for a block of `rows`.
  int64_t scratch_size(int64_t rows) const;

  /// Computes `gemm`, whose A is the patches from `first_patch` on.
  void multiply(Gemm gemm, const Images<const float>& input, int64_t first_channel,
                const PatchGrid& grid, int64_t first_patch, float* scratch) const;

 private:
  TapLine down_;
  TapLine across_;
  int64_t channels_;
  /// The taps of a row lie side by side in the input.
  bool has_runs_;
  int64_t slice_taps_;
};

}  // namespace tare::internal
