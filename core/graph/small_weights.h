// The operators that read weights of fewer bits than a float. Passes and expansions make them, and
// ops/small_weights/ runs them.
#pragma once

#include <cstdint>

namespace tare::internal::small_weights {

/// A float32 A times a matrix of `depth` x `columns`, neither of them 0, which is stored by columns
/// if `transB` is set. With `bits` 16, B holds floats. Otherwise its bytes hold integers, signed if
/// they are, and a weight is (integer - zero point) * scale. Those two are the next inputs: a
/// single one, or one for each `block_size` rows of each column. With `takes_a_matrix`, A must be
/// one.
inline constexpr const char* product = "tare.SmallMatMul";

/// `block_size` is a multiple of this, or left out for a block that is a whole column.
inline constexpr int64_t block_unit = 16;

/// A convolution's filters stay small from this many elements on. Fewer would save little.
inline constexpr int64_t least_small_filters = 65536;

/// Gives a byte each to the `length` integers of `bits` that lie along the last axis of some bytes.
/// With `centres`, unsigned ones lose half of their range, and come out signed.
inline constexpr const char* unpack = "tare.UnpackBits";

}  // namespace tare::internal::small_weights
