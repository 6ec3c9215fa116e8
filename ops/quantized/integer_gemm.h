// The SIMD product of bytes that the tuned integer engines run on. Its sums are exact: no
// instruction that saturates is used.
#pragma once

#include "ops/conv/window.h"
#include "ops/quantized/bytes.h"

namespace tare::internal {

/// How many steps of a sum one lane takes at once.
enum class DotProduct : uint8_t {
  pairs = 2,  ///< Of bytes that are widened to 16 bits. Every processor can.
  quads = 4,  ///< With VNNI.
};

/// For the vectors that this processor's kernels use.
bool has_vnni();

/// What turns the sums of a product into its output. Each list has an entry for each column, and
/// may be read for a vector past its end.
struct Finish {
  const int32_t* offsets = nullptr;
  /// Multiplied by the sum of a row of the left factor, and added. Null if all are 0.
  const int32_t* row_factors = nullptr;
  /// Null for an output of int32.
  const float* multipliers = nullptr;
  /// May be null.
  const float* addends = nullptr;
  /// For an output of bytes.
  std::optional<Rounding> rounding;
  /// For an output of floats. The residual may be null.
  const float* residual = nullptr;
  Activation activation;
  void* output = nullptr;
  int64_t stride = 0;
};

/// Some rows and columns of the output.
struct OutputBlock {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

/// A left factor with a row for each window of channels-last images, and a step for each channel of
/// each tap. A matrix is an image of one line, under windows of one pixel.
struct ByteWindows {
  /// At the first channel of the group.
  Bytes images;
  const uint8_t* end = nullptr;
  /// What the padding holds.
  int32_t zero = 0;
  Window window;
  int64_t pixel_stride = 0;
  int64_t channels = 0;
};

/// A right factor of int8, in panels of the kernel's width. A lane has `DotProduct` steps together.
struct PackedBytes {
  DotProduct dot;
  int64_t depth;
  int64_t columns;

  int64_t steps_in_a_lane() const { return static_cast<int64_t>(dot); }
  int64_t padded_depth() const { return round_up(depth, steps_in_a_lane()); }
  /// The bytes of a row of the left factor, as the kernel reads it.
  int64_t left_stride() const { return padded_depth() * 4 / steps_in_a_lane(); }
  /// For `multiply_bytes` to take that many rows.
  int64_t workspace_bytes(int64_t rows) const {
    constexpr int64_t line = 64;
    return round_up(checked_multiply(rows, left_stride() + 4), line) + 2 * line;
  }
};

/// Computes a block of the output on the calling thread. The left factor is made unsigned first.
/// `panels` has the block's first column at its start, and `workspace` is aligned for a vector.
void multiply_bytes(const ByteWindows& left, const PackedBytes& right, const int8_t* panels,
                    const Finish& finish, const OutputBlock& block, std::byte* workspace);

}  // namespace tare::internal
