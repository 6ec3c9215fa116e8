// A sort with one right answer: for TopK, NonMaxSuppression and the Scatters.
#pragma once

#include <bit>

#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {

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

/// For the items, and as many again to merge into.
inline uint64_t sort_scratch_bytes(int64_t count) { return 2 * scratch_for<SortItem>(count); }

/// Sorts each row of `length` among `count` items. It takes the spare half of the scratch, and
/// gives whichever half the result is in.
const SortItem* sort_rows(KernelContext& context, SortItem* items, int64_t count, int64_t length);

}  // namespace tare::internal::cuda
