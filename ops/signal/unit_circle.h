// Complex numbers, and the points of the unit circle with the same bits on every device.
#pragma once

#include <cstdint>
#include <numbers>

namespace tare::internal {

/// std::complex would not do in a job: its product checks for NaN through a library call.
struct alignas(16) Complex {
  double real = 0;
  double imaginary = 0;

  constexpr Complex conjugate() const { return {real, -imaginary}; }
  /// Times -i.
  constexpr Complex turned() const { return {imaginary, -real}; }

  constexpr Complex operator+(const Complex& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  constexpr Complex operator-(const Complex& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  constexpr Complex operator*(double factor) const { return {real * factor, imaginary * factor}; }
  constexpr Complex operator*(const Complex& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
};

/// Taylor's series of cos(x) from `power` 0, or of sin(x) / x from 1, for |x| up to pi / 4.
template <int power>
constexpr double circular_series(double square) {
  if constexpr (power >= 16) {
    return 1;
  } else {
    constexpr double ratio = 1.0 / ((power + 1) * (power + 2));
    return 1 - square * ratio * circular_series<power + 2>(square);
  }
}

/// The point at `part / whole` of a turn, for a part from 0 to `whole`. It is exact at the
/// quarters.
constexpr Complex on_unit_circle(int64_t part, int64_t whole) {
  const int64_t quarters = (8 * part + whole) / (2 * whole);
  const double angle = static_cast<double>(4 * part - quarters * whole) /
                       static_cast<double>(whole) * (std::numbers::pi / 2);
  const Complex near{circular_series<0>(angle * angle), angle * circular_series<1>(angle * angle)};
  const Complex point = quarters % 2 == 0 ? near : Complex{-near.imaginary, near.real};
  return quarters % 4 < 2 ? point : Complex() - point;
}

}  // namespace tare::internal
