// The SIMD loops of the norms that go by channel.
#pragma once

#include <cstdint>

namespace tare::internal {

/// Of some values: their mean, and the sum of their squared distances from it.
void find_row_moments(const float* row, int64_t count, float& mean, float& squares);
/// The same for each column of dense rows.
void find_column_moments(const float* first, int64_t rows, int64_t columns, float* means,
                         float* squares);

/// (x - mean) * factor + shift.
struct Standardisation {
  const float* means;
  const float* factors;
  const float* shifts;
};

/// With the first of each part for the whole row. It may work in place, like the next.
void standardise_row(const float* input, int64_t count, const Standardisation& by, float* output);
/// With one of each part for each column.
void standardise_columns(const float* input, int64_t rows, int64_t columns,
                         const Standardisation& by, float* output);

}  // namespace tare::internal
