// The SIMD loops of reductions and pools.
#pragma once

#include <cstdint>

namespace tare::internal {

/// NaN wins in the last two.
enum class Fold : uint8_t { sum, sum_of_magnitudes, sum_of_squares, largest, smallest };

/// Takes a row into one total. Like the next, it computes in double.
double fold_row(Fold fold, const float* row, int64_t count, double total);

/// Takes each column into a total of its own.
void fold_columns(Fold fold, const float* first, int64_t rows, int64_t row_stride, int64_t columns,
                  double* totals);

/// The taps of a window, as steps in elements from the first. There may be none.
struct TapGrid {
  const float* first;
  int64_t rows;
  int64_t row_step;
  int64_t columns;
  int64_t column_step;
};

/// For `count` windows, of which each lies one element on from the last.
void largest_in_windows(const TapGrid& taps, int64_t count, float* output);
void mean_in_windows(const TapGrid& taps, float divisor, int64_t count, float* output);

}  // namespace tare::internal
