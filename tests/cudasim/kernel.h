// What nvcc gives a kernel, for the host compiler: indices, barriers, shuffles and the launch.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming): CUDA's
// names.

#undef __grid_constant__
#define __grid_constant__
#undef __launch_bounds__
#define __launch_bounds__(...)

namespace cudasim {

/// Kernels run one thread at a time, under the machine's lock.
struct RunningThread {
  uint3 thread;
  uint3 block;
  dim3 block_size;
  dim3 grid_size;
  void* shared;
};
extern RunningThread running;

/// Runs the threads of the current block from `next` on, until there are none. A thread that meets
/// a barrier keeps the stack, and the rest go on in another call.
using ThreadLoop = std::function<void(int& next)>;

cudaError_t enqueue_kernel(ThreadLoop loop, dim3 grid, dim3 block, size_t shared_bytes,
                           cudaStream_t stream, std::span<const uintptr_t> argument_words);
/// Sets `running.thread` for the thread that starts in that turn.
void begin_thread(int turn);
/// For a tensor core's load or store.
void check_square(const void* corner, size_t row_bytes);
uint64_t exchange_in_warp(unsigned mask, uint64_t value, int source_lane);

template <typename T>
T* shared_memory() {
  return static_cast<T*>(running.shared);
}

/// Any aligned word of an argument may be a pointer, once its padding is cleared. Clang cannot do
/// that, so its builds look into no struct. GCC 12 clears the wrong padding after a long array of
/// structs, so an argument with one may be taken for a host pointer.
template <typename Argument>
void collect_words(Argument argument, std::vector<uintptr_t>& words) {
  static_assert(std::is_trivially_copyable_v<Argument>, "rule L4");
#if __has_builtin(__builtin_clear_padding)
  constexpr bool is_searched =
      alignof(Argument) >= alignof(void*) && !std::is_arithmetic_v<Argument>;
  if constexpr (is_searched) {
    __builtin_clear_padding(&argument);
  }
#else
  constexpr bool is_searched = std::is_pointer_v<Argument>;
#endif
  if constexpr (is_searched) {
    constexpr size_t count = sizeof(std::array<Argument, 1>) / sizeof(uintptr_t);
    words.resize(words.size() + count);
    std::memcpy(&words[words.size() - count], static_cast<const void*>(&argument),
                count * sizeof(uintptr_t));
  }
}

template <typename... Parameters>
cudaError_t launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
                   cudaStream_t stream, std::type_identity_t<Parameters>... arguments) {
  static_assert(sizeof(std::tuple<Parameters...>) <= 4096, "rule L4");
  std::vector<uintptr_t> words;
  (collect_words(arguments, words), ...);
  const auto threads = static_cast<int>(block.x * block.y * block.z);
  const auto loop = [=](int& next) {
    while (next < threads) {
      begin_thread(next++);
      kernel(arguments...);
    }
  };
  return enqueue_kernel(loop, grid, block, shared_bytes, stream, words);
}

}  // namespace cudasim

#define threadIdx (::cudasim::running.thread)
#define blockIdx (::cudasim::running.block)
#define blockDim (::cudasim::running.block_size)
#define gridDim (::cudasim::running.grid_size)

void __syncthreads();

inline int __popcll(uint64_t bits) { return std::popcount(bits); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int source_lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = cudasim::exchange_in_warp(mask, bits, source_lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ distance);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, static_cast<int>(lane >= distance ? lane - distance : lane));
}

// NOLINTEND(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)
