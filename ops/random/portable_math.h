// log and exp from arithmetic alone. The libraries of two devices differ in the last bit, and a
// seed is to give the same numbers on both.
#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

namespace tare::internal {

/// atanh(x) / x, from the term that is divided by `odd`, for |x| up to 0.172.
template <int odd>
constexpr double atanh_series(double square) {
  if constexpr (odd > 19) {
    return 0;
  } else {
    return 1.0 / odd + square * atanh_series<odd + 2>(square);
  }
}

/// For a positive, normal number.
constexpr double portable_log(double value) {
  const auto bits = std::bit_cast<int64_t>(value);
  const int64_t exponent = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52U;
  const auto near_one = std::bit_cast<double>(bits - exponent * (int64_t{1} << 52U));
  const double x = (near_one - 1) / (near_one + 1);
  return static_cast<double>(exponent) * std::numbers::ln2 + 2 * x * atanh_series<1>(x * x);
}

/// For a number that is not positive. What would be denormal is 0.
constexpr double portable_exp(double value) {
  if (value < -708) {
    return 0;
  }
  const auto exponent = static_cast<int64_t>(value * std::numbers::log2e);
  const double rest = value - static_cast<double>(exponent) * std::numbers::ln2;
  double sum = 1;
  for (int power = 16; power >= 1; --power) {
    sum = 1 + sum * (rest * (1.0 / power));
  }
  return sum * std::bit_cast<double>((exponent + 1023) << 52U);
}

}  // namespace tare::internal
