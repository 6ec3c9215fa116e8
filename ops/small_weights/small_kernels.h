// The SIMD loops that read a panel of small weights (see small_panels.h).
#pragma once

#include "ops/cpu/gemm_kernel.h"
#include "ops/small_weights/small_matrix.h"

namespace tare::internal {

struct SmallPanel {
  SmallFormat format;
  /// The type only tells the two kinds of 16-bit floats apart.
  Numbers weights;
  Numbers scales;
  /// May be null.
  Numbers zeros;
  /// What is added to each of those.
  float common_zero = 0;
};

/// For this processor. It is a multiple of the columns in a GemmTile.
int64_t small_panel_columns();
/// The most rows that `multiply_few_rows` takes on this processor.
int64_t most_few_rows();

/// Writes rows [begin, end) of the columns from `first` on as floats, `width` in each. `begin` is a
/// multiple of `block_unit`, and `end` is taken up to one. `first` and `width` count whole vectors.
void unpack_rows(const SmallPanel& panel, int64_t begin, int64_t end, int64_t first, int64_t width,
                 float* destination);

/// For floats of 16 bits. Both ends count whole vectors.
void widen_halves(Numbers halves, int64_t begin, int64_t end, float* floats);

/// Computes a product with the panel in the place of B, but for the epilogue's chain. The weights
/// are unpacked in registers. Zero points must be integers.
void multiply_few_rows(const SmallPanel& panel, const Gemm& gemm);

}  // namespace tare::internal
