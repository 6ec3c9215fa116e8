// The SIMD matrix product that every tuned convolution and matrix operator runs on.
#pragma once

#include <cstdint>
#include <span>

#include "ops/linalg/float_epilogue.h"

namespace tare::internal {

/// The block of the result that is summed in registers.
struct GemmTile {
  int64_t rows;
  int64_t columns;
  int64_t lanes;
};

/// For this processor.
GemmTile gemm_tile();

/// For the format of a weight that is packed for that tile.
inline std::string name_of_gemm_tile() {
  return fmt::format("panels of {} in vectors of {}", gemm_tile().columns, gemm_tile().lanes);
}

/// C = epilogue(A B), where A and C are row-major and B is packed (see packed_matrix.h).
struct Gemm {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  const float* a = nullptr;
  int64_t a_stride = 0;
  const float* b = nullptr;
  float* c = nullptr;
  /// Also the residual's.
  int64_t c_stride = 0;
  FloatEpilogue epilogue;
  /// The packed matrix that this thread will need next, to be fetched meanwhile. May be null.
  const float* next_b = nullptr;
  /// If not empty, a row of A lies in pieces of one length, at these offsets from its start.
  std::span<const int64_t> pieces;
};

/// Computes a product on the calling thread, but for the epilogue's chain.
void multiply(const Gemm& gemm);

/// Does the share of a product that falls to B's rows [begin, end), for a caller that makes A in
/// parts: `gemm.a` starts at column `begin`. The parts must come in order, from 0 to the depth.
void multiply_part(const Gemm& gemm, int64_t begin, int64_t end);

}  // namespace tare::internal
