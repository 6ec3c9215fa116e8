// Loads and stores floats of any width. A thread takes four neighbours at once where it can: with
// one each, too few bytes are in flight to fill the memory's bandwidth, and index arithmetic takes
// most of the time.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "ops/cuda/convert.h"
#include "ops/cuda/floats.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

template <int width, typename T = float>
struct alignas(width * sizeof(T)) Lanes {
  std::array<T, width> values;
};

inline constexpr int64_t widest_bytes = sizeof(Lanes<4>);

template <typename To, int width, typename From>
__device__ __forceinline__ Lanes<width, To> lanes_as(Lanes<width, From> from) {
  Lanes<width, To> to{};
  for (int lane = 0; lane < width; ++lane) {
    to.values[lane] = convert_on_device<To>(from.values[lane]);
  }
  return to;
}

template <int width>
__device__ __forceinline__ Lanes<width> load(FloatsIn from) {
  if (from.type == DataType::float32) {
    return *from.as<Lanes<width>>();
  }
  return from.type == DataType::float16 ? lanes_as<float>(*from.as<Lanes<width, Float16>>())
                                        : lanes_as<float>(*from.as<Lanes<width, BFloat16>>());
}

template <int width>
__device__ __forceinline__ void store(const Lanes<width>& lanes, FloatsOut to) {
  if (to.type == DataType::float32) {
    *to.as<Lanes<width>>() = lanes;
  } else if (to.type == DataType::float16) {
    *to.as<Lanes<width, Float16>>() = lanes_as<Float16>(lanes);
  } else {
    *to.as<Lanes<width, BFloat16>>() = lanes_as<BFloat16>(lanes);
  }
}

__device__ __forceinline__ float load(FloatsIn from, int64_t index) {
  return load<1>(from + index).values[0];
}

__device__ __forceinline__ void store(float value, FloatsOut to, int64_t index) {
  store(Lanes<1>{{value}}, to + index);
}

/// What storing it in that type and loading it again would give.
__device__ __forceinline__ float rounded_to(DataType type, float value) {
  if (type == DataType::float32) {
    return value;
  }
  return type == DataType::float16 ? convert_on_device<float>(convert_on_device<Float16>(value))
                                   : convert_on_device<float>(convert_on_device<BFloat16>(value));
}

/// A caller's tensor need not be.
inline bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % widest_bytes == 0;
}

/// Calls `run.operator()<width>()` with 4, if that divides `length` and suits every pointer, or 1.
template <typename Run>
void with_lanes(int64_t length, std::initializer_list<FloatsIn> pointers, const Run& run) {
  if (length % 4 == 0 && std::ranges::all_of(pointers, is_aligned, &FloatsIn::address)) {
    run.template operator()<4>();
  } else {
    run.template operator()<1>();
  }
}

}  // namespace tare::internal::cuda
