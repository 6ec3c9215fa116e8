// Functions of whole rows of floats, with SIMD. Each may work in place.
#pragma once

#include <cstdint>
#include <span>

namespace tare::internal {

/// x * scale + term, where `terms` may be null.
struct Scaling {
  float scale = 1;
  const float* terms = nullptr;
};

struct Exponentials {
  /// NaN if any of them is.
  float sum;
  /// Every scaled input was minus infinity.
  bool are_all_hidden;
};

/// Softmax of the scaled input, but for the division by the sum.
Exponentials exponentiate_row(const float* input, int64_t count, float* output,
                              const Scaling& scaling = {});
void scale_row(float factor, int64_t count, float* row);

void log_softmax_row(const float* input, int64_t count, float* output);

/// Along each column. The input and the output have the same stride.
void softmax_columns(const float* input, int64_t rows, int64_t stride, int64_t columns,
                     bool takes_logarithm, float* output);

struct RowStatistics {
  float mean;
  float inverse_deviation;
};

/// (x - mean) / deviation * scale + bias. `bias` may be null.
RowStatistics normalize_row(const float* input, int64_t count, const float* scale,
                            const float* bias, float epsilon, float* output);

struct WeightedRow {
  const float* row;
  float weight;
};

/// The sum of the weighted rows.
void blend_rows(std::span<const WeightedRow> rows, int64_t count, float* output);

}  // namespace tare::internal
