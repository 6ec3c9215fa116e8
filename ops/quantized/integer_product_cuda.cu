// tare.IntegerConv and tare.IntegerMatMul on CUDA. The weights stay in 8 bits, and the results have
// the CPU's bits.
#include "ops/cuda/kernel.h"
#include "ops/cuda/launch.h"
#include "ops/quantized/integer_product.h"

namespace tare::internal::cuda {
namespace {

/// A block's threads form a square, and each sums `reach` x `reach` results of the block's tile.
constexpr int side = 16;
constexpr int reach = 4;
constexpr int tile_side = side * reach;
/// The steps of the sums whose factors are in shared memory at once, and the room for one step.
constexpr int tile_depth = 16;
constexpr int tile_pitch = tile_side + 1;
static_assert(side * side == block_threads);

struct TileCorner {
  int64_t matrix;
  int64_t row;
  int64_t column;
};

/// What lies past an edge is 0.
template <typename Factors>
__device__ void fetch_factors(const Factors& factors, const TileCorner& corner, int64_t first_step,
                              int32_t* left, int32_t* right) {
  const ProductSizes& sizes = factors.sizes;
  for (const int64_t index : block_range(int64_t{tile_side} * tile_depth)) {
    const int64_t row = corner.row + index / tile_depth;
    const int64_t step = first_step + index % tile_depth;
    left[index % tile_depth * tile_pitch + index / tile_depth] =
        row < sizes.rows && step < sizes.depth ? factors.left(corner.matrix, row, step) : 0;
  }
  for (const int64_t index : block_range(int64_t{tile_side} * tile_depth)) {
    const int64_t step = first_step + index / tile_side;
    const int64_t column = corner.column + index % tile_side;
    right[index / tile_side * tile_pitch + index % tile_side] =
        step < sizes.depth && column < sizes.columns ? factors.right(corner.matrix, step, column)
                                                     : 0;
  }
}

template <typename Factors>
__global__ void multiply_tiles(const __grid_constant__ Factors factors, int64_t down,
                               int64_t across) {
  const ProductSizes& sizes = factors.sizes;
  int32_t* const left = shared_memory<int32_t>();
  int32_t* const right = left + int64_t{tile_depth} * tile_pitch;
  const int y = static_cast<int>(threadIdx.x) / side;
  const int x = static_cast<int>(threadIdx.x) % side;
  for (const int64_t tile : block_items(sizes.count * down * across)) {
    const TileCorner corner{tile / across / down, tile / across % down * tile_side,
                            tile % across * tile_side};
    std::array<uint32_t, size_t{reach} * reach> sums{};
    for (int64_t first_step = 0; first_step < sizes.depth; first_step += tile_depth) {
      fetch_factors(factors, corner, first_step, left, right);
      __syncthreads();
      for (int start = 0; start < tile_depth * tile_pitch; start += tile_pitch) {
#pragma unroll
        for (int index = 0; index < reach * reach; ++index) {
          sums[index] +=
              left[start + y + index / reach * side] * right[start + x + index % reach * side];
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int index = 0; index < reach * reach; ++index) {
      const int64_t row = corner.row + (y + index / reach * side);
      const int64_t column = corner.column + (x + index % reach * side);
      if (row < sizes.rows && column < sizes.columns) {
        factors.store(corner.matrix, row, column, sums[index]);
      }
    }
  }
}

struct MultiplyInTiles {
  template <typename Factors>
  void operator()(KernelContext& context, const Factors& factors) const {
    const int64_t down = ceil_divide(factors.sizes.rows, tile_side);
    const int64_t across = ceil_divide(factors.sizes.columns, tile_side);
    launch({factors.sizes.count * down * across, sizeof(int32_t) * 2 * tile_depth * tile_pitch},
           stream_of(context), multiply_tiles<Factors>, factors, down, across);
  }
};

TARE_CUDA_KERNEL(tare.IntegerMatMul, IntegerMatMulKernel<MultiplyInTiles>)
    .named(integer_engine, 0)
    .types(ByteTypes::values);
TARE_CUDA_KERNEL(tare.IntegerConv, IntegerConvKernel<MultiplyInTiles>)
    .named(integer_engine, 0)
    .types(ByteTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
