// Lets a thread take four neighbouring floats at once. With one each, too few bytes are in flight
// to fill the memory's bandwidth, and index arithmetic takes most of the time.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

template <int width>
struct alignas(width * sizeof(float)) Lanes {
  std::array<float, width> values;
};

inline constexpr int64_t widest_bytes = sizeof(Lanes<4>);

template <int width>
__device__ Lanes<width> load(const float* from) {
  return *reinterpret_cast<const Lanes<width>*>(from);
}

template <int width>
__device__ void store(const Lanes<width>& lanes, float* to) {
  *reinterpret_cast<Lanes<width>*>(to) = lanes;
}

/// A caller's tensor need not be.
inline bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % widest_bytes == 0;
}

/// Calls `run.operator()<width>()` with 4, if that divides `length` and suits every pointer, or 1.
template <typename Run>
void with_lanes(int64_t length, std::initializer_list<const void*> pointers, const Run& run) {
  if (length % 4 == 0 && std::ranges::all_of(pointers, is_aligned)) {
    run.template operator()<4>();
  } else {
    run.template operator()<1>();
  }
}

}  // namespace tare::internal::cuda
