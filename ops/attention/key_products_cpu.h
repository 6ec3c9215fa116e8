// The two products of attention for a few queries, with SIMD. Each reads its keys or values once
// from memory, where they lie.
#pragma once

#include <cstdint>

namespace tare::internal::attention {

/// Rows of floats that lie `stride` apart.
template <typename Float>
struct Rows {
  Float* first;
  int64_t stride;
  int64_t count;

  Float* operator[](int64_t row) const { return first + row * stride; }
};

/// Gives each query a row of scores, with one for each key.
void score_keys(Rows<const float> asking, Rows<const float> answering, int64_t depth,
                Rows<float> scores);

/// Gives each row of weights the sum of the values that it weighs.
void mix_values(Rows<const float> weights, Rows<const float> mixed, int64_t depth,
                Rows<float> sums);

}  // namespace tare::internal::attention
