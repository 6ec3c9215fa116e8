// The gates of a recurrent layer with SIMD, for some units of one sequence in one step.
#pragma once

#include "ops/recurrent/recurrence.h"

namespace tare::internal {

/// All pointers are to the sequence's first unit, and those that the node lacks are null.
struct GateRow {
  const RecurrenceAttributes& attributes;
  int64_t size;
  const float* projected;
  /// In the order of the packed columns: for each vector of units, a vector for each gate.
  const float* product;
  const float* candidate_product;
  const float* candidate_bias;
  const float* peepholes;
  const float* hidden;
  float* cell;
};

/// For a GRU: the hidden state as its candidate's weights take it. `begin` starts a vector.
void reset_units(const GateRow& row, int64_t begin, int64_t end, float* output);
/// Gives the next hidden state, and updates the cell.
void update_units(const GateRow& row, int64_t begin, int64_t end, float* output);

}  // namespace tare::internal
