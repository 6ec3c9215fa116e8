// Integer arithmetic on sizes.
#pragma once

#include <concepts>
#include <type_traits>

#include "core/base/check.h"

namespace tare::internal {

template <std::integral T>
T checked_add(T a, std::type_identity_t<T> b) {
  T sum = 0;
  TARE_CHECK(!__builtin_add_overflow(a, b, &sum), "a size overflows: {} + {}", a, b);
  return sum;
}

template <std::integral T>
T checked_multiply(T a, std::type_identity_t<T> b) {
  T product = 0;
  TARE_CHECK(!__builtin_mul_overflow(a, b, &product), "a size overflows: {} x {}", a, b);
  return product;
}

/// Rounds up; `value` is not negative.
template <std::integral T>
constexpr T ceil_divide(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_divide(value, multiple) * multiple;
}

}  // namespace tare::internal
