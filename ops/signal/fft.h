// The fast Fourier transform, for lengths whose prime factors are 2, 3, 5 and 7, on both devices.
// It is Stockham's form, whose passes go between two buffers and leave the result in order.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "ops/signal/unit_circle.h"

namespace tare::internal {

constexpr bool has_small_factors(int64_t length) {
  for (const int64_t prime : {2, 3, 5, 7}) {
    while (length % prime == 0) {
      length /= prime;
    }
  }
  return length == 1;
}

/// A length with small factors, which is at most a third more than `least`.
constexpr int64_t with_small_factors(int64_t least) {
  const auto doubled = [least](int64_t length) {
    while (length < least) {
      length *= 2;
    }
    return length;
  };
  return std::min({doubled(1), doubled(3), doubled(5)});
}

/// Fills a table with the powers of exp(-2 pi i / length).
struct FindRoots {
  Complex* roots;
  int64_t length;

  constexpr void operator()(int64_t /*row*/, int64_t power) const {
    roots[power] = on_unit_circle(power, length).conjugate();
  }
};

/// Splits each transform into `radix` shorter ones. A column is one of those that lie interleaved.
template <int radix>
struct Butterfly {
  using Points = std::array<Complex, radix>;

  const Complex* input;
  Complex* output;
  const Complex* roots;
  int64_t rows;
  int64_t columns;
  /// From one row's root to the next.
  int64_t root_step;

  constexpr void operator()(int64_t row, int64_t column) const {
    Points x;
    for (int point = 0; point < radix; ++point) {
      x[point] = input[(point * rows + row) * columns + column];
    }
    const Points y = transformed(x);
    Complex* first = output + row * radix * columns + column;
    *first = y[0];
    for (int point = 1; point < radix; ++point) {
      first[point * columns] = y[point] * roots[point * row * root_step];
    }
  }

  constexpr Points transformed(const Points& x) const {
    if constexpr (radix == 2) {
      return {x[0] + x[1], x[0] - x[1]};
    } else if constexpr (radix == 4) {
      const Complex even = x[0] + x[2];
      const Complex odd = x[1] + x[3];
      const Complex across = (x[1] - x[3]).turned();
      return {even + odd, x[0] - x[2] + across, even - odd, x[0] - x[2] - across};
    } else {
      // Points that mirror each other share a cosine, and have opposite sines.
      Points y{x[0]};
      for (int bin = 1; bin <= radix / 2; ++bin) {
        Complex cosines = x[0];
        Complex sines;
        for (int point = 1; point <= radix / 2; ++point) {
          const Complex root = roots[bin * point % radix * rows * root_step];
          cosines = cosines + (x[point] + x[radix - point]) * root.real;
          sines = sines - (x[point] - x[radix - point]) * root.imaginary;
        }
        y[0] = y[0] + (x[bin] + x[radix - bin]);
        y[bin] = cosines + sines.turned();
        y[radix - bin] = cosines - sines.turned();
      }
      return y;
    }
  }
};

/// Some lines of one length, with a position's values together, and as much room again.
struct LineBuffers {
  Complex* values;
  Complex* spare;
  int64_t length;
  int64_t lines;
};

/// Replaces the values with their transforms. `loop(rows, columns, job)` calls the job on each
/// pair.
template <typename Loop>
void fast_fourier_transform(const Loop& loop, const Complex* roots, LineBuffers& buffers) {
  int64_t parts = 1;
  const auto split_by = [&]<int radix>() {
    for (; buffers.length / parts % radix == 0; parts *= radix) {
      const Butterfly<radix> job{
          buffers.values,        buffers.spare, roots, buffers.length / parts / radix,
          buffers.lines * parts, parts};
      loop(job.rows, job.columns, job);
      std::swap(buffers.values, buffers.spare);
    }
  };
  split_by.template operator()<4>();
  split_by.template operator()<2>();
  split_by.template operator()<3>();
  split_by.template operator()<5>();
  split_by.template operator()<7>();
}

}  // namespace tare::internal
