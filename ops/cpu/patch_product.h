// A convolution as a matrix product whose left side is gathered a little at a time.
#pragma once

#include <vector>

#include "ops/cpu/gather_patches.h"
#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {

/// A list of taps, in slices short enough that a block of their patches stays in cache.
class PatchProduct {
 public:
  /// `channels` is how many each tap reads; `dense` says that those are all of the input's.
  PatchProduct(int64_t channels, bool dense) : channels_(channels), dense_(dense) {}

  /// Taps come in the order of the packed weights' rows.
  void add_tap(int64_t y, int64_t x);

  int64_t depth() const { return slices_.empty() ? 0 : slices_.back().end; }
  /// The floats that `multiply` needs for a block of `rows`.
  int64_t scratch_size(int64_t rows) const;

  /// Computes `gemm`, whose A is the patches from `first_patch` on.
  void multiply(Gemm gemm, const Images<const float>& input, int64_t first_channel,
                const PatchGrid& grid, int64_t first_patch, float* scratch) const;

 private:
  struct Slice {
    int64_t begin;
    int64_t end;
    std::vector<TapRun> runs;
  };

  int64_t channels_;
  bool dense_;
  std::vector<Slice> slices_;
};

}  // namespace tare::internal
