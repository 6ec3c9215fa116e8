// Launches a kernel. This is the only place where the real build and the simulated one differ.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/base/arithmetic.h"
#include "ops/cuda/stream.h"

#ifndef __CUDACC__
#include "tests/cudasim/kernel.h"
#endif

namespace tare::internal::cuda {

inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;

struct Grid {
  int64_t blocks = 0;
  /// Of dynamic shared memory, for each block.
  size_t shared_bytes = 0;
};

#ifdef __CUDACC__
/// The block's dynamic shared memory, which holds garbage at first.
template <typename T>
__device__ T* shared_memory() {
  extern __shared__ __align__(32) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}
#else
using cudasim::shared_memory;
#endif

/// Blocks have `block_threads` threads. There may be fewer blocks than asked for, so every kernel
/// loops over its work. An empty grid launches nothing.
template <typename... Parameters>
void launch(Grid grid, CudaStream& stream, void (*kernel)(Parameters...),
            std::type_identity_t<Parameters>... arguments) {
  // Enough to fill the largest GPU many times over.
  constexpr int64_t most_blocks = 65536;
  if (grid.blocks == 0) {
    return;
  }
  const dim3 blocks(static_cast<unsigned>(std::min(grid.blocks, most_blocks)));
#ifdef __CUDACC__
  // Unlike <<<...>>>, it has a result of its own. The thread's last error may be the caller's.
  const cudaLaunchConfig_t config{blocks, dim3(block_threads), grid.shared_bytes, stream.native()};
  const cudaError_t status = cudaLaunchKernelEx(&config, kernel, arguments...);
#else
  const cudaError_t status = cudasim::launch(kernel, blocks, dim3(block_threads), grid.shared_bytes,
                                             stream.native(), arguments...);
#endif
  check(status, "a kernel's launch");
  stream.counts.add_launch();
}

/// One thread for each of `count` items, for a kernel that loops over `grid_range(count)`.
template <typename... Parameters>
void launch_over(int64_t count, CudaStream& stream, void (*kernel)(Parameters...),
                 std::type_identity_t<Parameters>... arguments) {
  launch({ceil_divide(count, block_threads)}, stream, kernel, arguments...);
}

/// The indices first, first + step and so on, below a count.
class IndexRange {
 public:
  struct Iterator {
    int64_t index;
    int64_t step;

    __device__ int64_t operator*() const { return index; }
    __device__ void operator++() { index += step; }
    __device__ bool operator!=(int64_t count) const { return index < count; }
  };

  __device__ IndexRange(int64_t first, int64_t step, int64_t count)
      : first_{first, step}, count_(count) {}

  __device__ Iterator begin() const { return first_; }
  __device__ int64_t end() const { return count_; }

 private:
  Iterator first_;
  int64_t count_;
};

/// This thread's share of items that the whole grid works through.
__device__ inline IndexRange grid_range(int64_t count) {
  return {int64_t{blockIdx.x} * block_threads + threadIdx.x, int64_t{gridDim.x} * block_threads,
          count};
}

/// This block's share of items that each take a whole block.
__device__ inline IndexRange block_items(int64_t count) { return {blockIdx.x, gridDim.x, count}; }

/// This thread's share of items that its block works through.
__device__ inline IndexRange block_range(int64_t count) {
  return {threadIdx.x, block_threads, count};
}

}  // namespace tare::internal::cuda
