// The tensor cores' warp-wide products of 16 x 16 squares. A warp's first lane does all its work,
// so a kernel must put barriers around them, as it would to be sure on a GPU.
#pragma once

#include <cuda_fp16.h>

#include "tests/cudasim/kernel.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
enum layout_t : uint8_t { mem_row_major };

template <typename Use, int rows, int columns, int depth, typename T, typename Layout = void>
struct fragment {
  static_assert(rows == 16 && columns == 16 && depth == 16, "only this size is simulated");
  std::array<std::array<float, 16>, 16> values;
};

inline bool works_for_the_warp() { return threadIdx.x % 32 == 0; }

template <typename Fragment>
void fill_fragment(Fragment& square, float value) {
  for (size_t row = 0; works_for_the_warp() && row < 16; ++row) {
    square.values[row].fill(value);
  }
}

template <typename Fragment>
void load_matrix_sync(Fragment& square, const __half* corner, unsigned stride) {
  cudasim::check_square(corner, stride * sizeof(__half));
  for (size_t at = 0; works_for_the_warp() && at < 256; ++at) {
    square.values[at / 16][at % 16] = __half2float(corner[at / 16 * stride + at % 16]);
  }
}

template <typename Fragment>
void store_matrix_sync(float* corner, const Fragment& square, unsigned stride,
                       layout_t /*layout*/) {
  cudasim::check_square(corner, stride * sizeof(float));
  for (size_t row = 0; works_for_the_warp() && row < 16; ++row) {
    std::ranges::copy(square.values[row], corner + row * stride);
  }
}

template <typename Sums, typename A, typename B>
void mma_sync(Sums& result, const A& a, const B& b, const Sums& addend) {
  for (size_t row = 0; works_for_the_warp() && row < 16; ++row) {
    std::array<float, 16> sums = addend.values[row];
    for (size_t step = 0; step < 16; ++step) {
      for (size_t column = 0; column < 16; ++column) {
        sums[column] += a.values[row][step] * b.values[step][column];
      }
    }
    result.values[row] = sums;
  }
}

}  // namespace nvcuda::wmma
// NOLINTEND(readability-identifier-naming)
