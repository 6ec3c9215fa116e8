// Sums and scans among the threads of a warp or a block. All of them must make the call.
#pragma once

#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

inline constexpr unsigned all_lanes = ~0U;
inline constexpr int block_warps = block_threads / warp_threads;
/// The shared memory that a block's reduction or scan needs.
inline constexpr size_t collective_bytes = block_warps * sizeof(int64_t);

/// A row for each warp, or for each block, of the grid.
template <int width>
struct Team {
  static_assert(width == warp_threads || width == block_threads);

  static Grid grid_for(int64_t rows) {
    return {ceil_divide(rows, block_threads / width), collective_bytes};
  }

  __device__ static IndexRange rows(int64_t count) {
    return {(int64_t{blockIdx.x} * block_threads + threadIdx.x) / width,
            int64_t{gridDim.x} * (block_threads / width), count};
  }
  /// This thread's share of a row.
  __device__ static IndexRange share(int64_t length) {
    return {threadIdx.x % width, width, length};
  }
  __device__ static bool leads() { return threadIdx.x % width == 0; }

  /// Every thread gets the result. `combine` is commutative, and the order is the same in every
  /// run.
  template <typename T, typename Combine>
  __device__ static T reduce(T value, const Combine& combine) {
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    if constexpr (width > warp_threads) {
      T* partial = shared_memory<T>();
      if (threadIdx.x % warp_threads == 0) {
        partial[threadIdx.x / warp_threads] = value;
      }
      __syncthreads();
      value = partial[0];
      for (int warp = 1; warp < block_warps; ++warp) {
        value = combine(value, partial[warp]);
      }
      __syncthreads();
    }
    return value;
  }

  template <typename T>
  __device__ static T sum(T value) {
    return reduce(value, [](T a, T b) { return a + b; });
  }
};

/// Calls `run(Team<width>())` with the width that suits that many rows of that length.
template <typename Run>
void with_team(int64_t rows, int64_t length, const Run& run) {
  const bool warps_fill_the_gpu = rows >= 2048;
  if (length <= (warps_fill_the_gpu ? 2048 : block_threads)) {
    run(Team<warp_threads>());
  } else {
    run(Team<block_threads>());
  }
}

struct Scan {
  /// Of the threads before this one.
  int64_t before;
  int64_t total;
};

__device__ inline Scan scan_block(int64_t value) {
  const unsigned lane = threadIdx.x % warp_threads;
  const unsigned own_warp = threadIdx.x / warp_threads;
  int64_t through = value;
  for (unsigned distance = 1; distance < warp_threads; distance *= 2) {
    const int64_t earlier = __shfl_up_sync(all_lanes, through, distance);
    through += lane >= distance ? earlier : 0;
  }
  auto* totals = shared_memory<int64_t>();
  if (lane == warp_threads - 1) {
    totals[own_warp] = through;
  }
  __syncthreads();
  Scan scan{through - value, 0};
  for (unsigned warp = 0; warp < block_warps; ++warp) {
    scan.before += warp < own_warp ? totals[warp] : 0;
    scan.total += totals[warp];
  }
  __syncthreads();
  return scan;
}

}  // namespace tare::internal::cuda
