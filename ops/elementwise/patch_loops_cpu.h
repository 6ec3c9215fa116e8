// A few rows of floats, as the SIMD loops of the elementwise operators take them.
#pragma once

#include <cstdint>

namespace tare::internal {

struct Patch {
  const float* data;
  /// 0 if the rows are all the same.
  int64_t row_stride;
  /// Each row is one value, repeated.
  bool repeats;
};

/// `output` is dense, and may be the memory of a dense operand. Operands that the operator does not
/// take are not read.
struct PatchJob {
  Patch first;
  Patch second;
  Patch third;
  float* output;
  int64_t rows;
  int64_t columns;
  /// The operator's bytes, which are its attributes.
  const void* expression;
};

using PatchLoop = void (*)(const PatchJob& job);

/// For the operator at that position in ChainOperators, on floats. A bool is 0 or 1.
PatchLoop patch_loop(uint8_t operator_index);
/// The second operand where the first is not 0, and elsewhere the third.
PatchLoop choosing_patch_loop();
/// The first operand.
PatchLoop copying_patch_loop();

/// Between bools, which are bytes of 0 or 1, and the floats that stand for them.
void bools_to_floats(const uint8_t* bools, int64_t count, float* floats);
void floats_to_bools(const float* floats, int64_t count, uint8_t* bools);

}  // namespace tare::internal
