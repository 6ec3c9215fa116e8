// What is sorted where a sort must have one right answer, on any device.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace tare::internal {

/// Ordered by key, then index. No two in a row have the same index.
struct alignas(16) SortItem {
  uint64_t key;
  int64_t index;
};

/// A key in the order of the values. NaN is the highest, and the two zeros are equal.
template <typename T>
constexpr uint64_t sort_key(T value) {
  if constexpr (std::is_same_v<T, float>) {
    const auto bits = std::bit_cast<uint32_t>(value + 0.0F);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
      return 0xFFFFFFFFU;
    }
    return (bits >> 31U) != 0 ? ~bits : bits | 0x80000000U;
  } else {
    return static_cast<uint64_t>(int64_t{value}) ^ (uint64_t{1} << 63U);
  }
}

/// The key of an item that is to come after all the others.
inline constexpr uint64_t last_key = ~uint64_t{0};

}  // namespace tare::internal
