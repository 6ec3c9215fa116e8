// Products of 64 x 64 tiles in a block's shared memory: on tensor cores for float16, and by plain
// arithmetic for the other types. bfloat16's tensor cores would need code for a newer GPU.
#pragma once

#include "ops/cuda/lanes.h"

#ifdef __CUDACC__
#include <mma.h>
#else
#include "tests/cudasim/mma.h"
#endif

namespace tare::internal::cuda::attention {

inline constexpr int tile_side = 64;

/// Its rows are padded, so that a column lies in many banks.
template <typename Element>
struct Tile {
  static constexpr int stride = tile_side + 16 / sizeof(Element);

  std::array<Element, size_t{tile_side} * stride> elements;

  __device__ Element& at(int row, int column) { return elements[row * stride + column]; }
  __device__ void set(int row, int column, float value) {
    at(row, column) = convert_on_device<Element>(value);
  }
};

struct PlainTiles {
  /// A thread has 4 x 4 of them.
  struct Sums {
    std::array<Lanes<4>, 4> rows{};
  };

  Tile<float> left;
  Tile<float> right;

  /// It takes the place of `left`.
  __device__ Tile<float>& result() { return left; }

  __device__ __forceinline__ void add_product(Sums& sums, int depth) {
    for (int step = 0; step < depth; ++step) {
      const Lanes<4> factors = load<4>(&right.at(step, first_column()));
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        const float value = left.at(first_row() + row, step);
        for (int lane = 0; lane < 4; ++lane) {
          float& sum = sums.rows[row].values[lane];
          sum = fmaf(value, factors.values[lane], sum);
        }
      }
    }
  }

  __device__ __forceinline__ void write(const Sums& sums) {
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      store(sums.rows[row], &result().at(first_row() + row, first_column()));
    }
  }

 private:
  __device__ static int first_row() { return static_cast<int>(threadIdx.x / 16 * 4); }
  __device__ static int first_column() { return static_cast<int>(threadIdx.x % 16 * 4); }
};

struct TensorCoreTiles {
  static constexpr int side = 16;
  template <typename Use>
  using Factor = nvcuda::wmma::fragment<Use, side, side, side, __half, nvcuda::wmma::row_major>;

  /// A warp has two squares of them, side by side.
  struct Sums {
    std::array<nvcuda::wmma::fragment<nvcuda::wmma::accumulator, side, side, side, float>, 2>
        squares;

    __device__ Sums() {
      nvcuda::wmma::fill_fragment(squares[0], 0.0F);
      nvcuda::wmma::fill_fragment(squares[1], 0.0F);
    }
  };

  Tile<Float16> left;
  Tile<Float16> right;
  Tile<float> sums_of_all;

  __device__ Tile<float>& result() { return sums_of_all; }

  /// Past `depth`, the tiles hold zeros.
  __device__ __forceinline__ void add_product(Sums& sums, int depth) {
    for (int step = 0; step < depth; step += side) {
      Factor<nvcuda::wmma::matrix_a> a;
      load_square(a, left.at(first_row(), step));
#pragma unroll
      for (int square = 0; square < 2; ++square) {
        Factor<nvcuda::wmma::matrix_b> b;
        load_square(b, right.at(step, first_column() + square * side));
        nvcuda::wmma::mma_sync(sums.squares[square], a, b, sums.squares[square]);
      }
    }
  }

  __device__ __forceinline__ void write(const Sums& sums) {
#pragma unroll
    for (int square = 0; square < 2; ++square) {
      nvcuda::wmma::store_matrix_sync(&result().at(first_row(), first_column() + square * side),
                                      sums.squares[square], Tile<float>::stride,
                                      nvcuda::wmma::mem_row_major);
    }
  }

 private:
  __device__ static int first_row() {
    return static_cast<int>(threadIdx.x / warp_threads / 2 * side);
  }
  __device__ static int first_column() {
    return static_cast<int>(threadIdx.x / warp_threads % 2 * 2 * side);
  }

  template <typename Use>
  __device__ __forceinline__ static void load_square(Factor<Use>& square, const Float16& corner) {
    nvcuda::wmma::load_matrix_sync(square, reinterpret_cast<const __half*>(&corner),
                                   Tile<Float16>::stride);
  }
};

}  // namespace tare::internal::cuda::attention
