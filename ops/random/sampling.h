// The kernels that turn a key into numbers, for both devices. Each number follows from the key and
// its own position, so it does not matter who computes it, or when.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/op/device_queue.h"
#include "core/op/kernel.h"
#include "ops/random/philox.h"
#include "ops/random/portable_math.h"
#include "ops/signal/unit_circle.h"

namespace tare::internal {

using NoiseTypes = FloatTypes::With<Float16, BFloat16>;

/// `key` is the result of a `tare.Draw`.
constexpr RandomBits bits_at(const int64_t* key, int64_t position) {
  return philox(static_cast<uint64_t>(key[0]),
                {static_cast<uint64_t>(position), static_cast<uint64_t>(key[1])});
}

/// `bits / 2^width`, for up to 53 bits.
template <unsigned width>
constexpr double as_fraction(uint64_t bits) {
  constexpr double unit = 1 / static_cast<double>(uint64_t{1} << width);
  return static_cast<double>(static_cast<int64_t>(bits)) * unit;
}

/// Two independent normal numbers from two uniform ones (Box and Muller).
template <unsigned width>
constexpr Complex normal_pair(uint64_t radius, uint64_t angle) {
  return on_unit_circle(static_cast<int64_t>(angle), int64_t{1} << width) *
         std::sqrt(-2 * portable_log(as_fraction<width>(radius + 1)));
}

/// The elements that one value of the counter gives: two of float64, or four of a smaller type.
template <typename T, bool is_normal>
struct WriteNoise {
  static constexpr bool is_wide = std::is_same_v<T, double>;
  static constexpr int per_block = is_wide ? 2 : 4;

  const int64_t* key;
  /// The mean and the deviation, or else the bounds.
  double first;
  double second;
  T* output;
  int64_t count;

  constexpr void operator()(int64_t block) const {
    const RandomBits bits = bits_at(key, block);
    if constexpr (is_wide) {
      write_pair<53>(2 * block, bits[0] >> 11U, bits[1] >> 11U);
    } else {
      write_pair<32>(4 * block, bits[0] & 0xFFFFFFFFU, bits[0] >> 32U);
      write_pair<32>(4 * block + 2, bits[1] & 0xFFFFFFFFU, bits[1] >> 32U);
    }
  }

  template <unsigned width>
  constexpr void write_pair(int64_t index, uint64_t a, uint64_t b) const {
    const Complex pair = is_normal ? normal_pair<width>(a, b)
                                   : Complex{as_fraction<width>(a), as_fraction<width>(b)};
    if (index < count) {
      output[index] = scaled(pair.real);
    }
    if (index + 1 < count) {
      output[index + 1] = scaled(pair.imaginary);
    }
  }

  constexpr T scaled(double standard) const {
    if constexpr (is_normal) {
      return convert<T>(first + second * standard);
    } else {
      // What is rounded up to the bound that the range leaves out goes round to the other.
      const T value = convert<T>(first + (second - first) * standard);
      return first < second && convert<double>(value) >= second ? convert<T>(first) : value;
    }
  }
};

template <typename On, bool is_normal>
class NoiseKernel final : public SimpleKernel {
 public:
  explicit NoiseKernel(const Node& node)
      : first_(node.attribute(is_normal ? "mean" : "low", 0.0F)),
        second_(node.attribute(is_normal ? "scale" : "high", 1.0F)) {}

 private:
  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    const int64_t count = output.element_count();
    NoiseTypes::visit(output.type(), [&]<typename T>() {
      using Job = WriteNoise<T, is_normal>;
      On(context).for_each(
          ceil_divide(count, Job::per_block), 64,
          Job{elements<int64_t>(context.input(0)), first_, second_, elements<T>(output), count});
    });
  }

  double first_;
  double second_;
};

/// The running sums of a row's weights.
template <typename T>
struct SumWeights {
  const T* logits;
  int64_t classes;
  double* sums;
  Fault fault;

  constexpr void operator()(int64_t row) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const T* own = logits + row * classes;
    double highest = -infinity;
    bool is_valid = true;
    for (int64_t index = 0; index < classes; ++index) {
      highest = std::max<double>(highest, own[index]);
      is_valid = is_valid && own[index] < infinity;
    }
    is_valid = is_valid && highest > -infinity;
    if (!is_valid) {
      fault.raise();
    }
    double sum = 0;
    for (int64_t index = 0; index < classes; ++index) {
      sum += is_valid ? portable_exp(own[index] - highest) : 1;
      sums[row * classes + index] = sum;
    }
  }
};

template <typename Index>
struct PickClass {
  const int64_t* key;
  const double* sums;
  int64_t classes;
  int64_t samples;
  Index* output;

  constexpr void operator()(int64_t index) const {
    const double* own = sums + index / samples * classes;
    // It is never 0, so the first sum to reach it is that of a class with some weight.
    const double target = as_fraction<53>((bits_at(key, index)[0] >> 11U) + 1) * own[classes - 1];
    int64_t low = 0;
    for (int64_t high = classes - 1; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (own[middle] < target) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    output[index] = static_cast<Index>(low);
  }
};

template <typename On>
class PickClassesKernel final : public SimpleKernel {
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<double>(shapes.input(0).element_count());
  }

  void run(KernelContext& context) const override {
    On on(context);
    const Tensor& logits = context.input(0);
    const int64_t classes = logits.shape()[1];
    auto* sums = context.scratch<double>(logits.element_count());
    FloatTypes::visit(logits.type(), [&]<typename T>() {
      on.for_each(logits.shape()[0], classes,
                  SumWeights<T>{elements<T>(logits), classes, sums,
                                on.fault("a row has NaN or infinity, or no possible class")});
    });
    Tensor& output = context.output(0);
    IndexTypes::visit(output.type(), [&]<typename Index>() {
      on.for_each(output.element_count(), 64,
                  PickClass<Index>{elements<int64_t>(context.input(1)), sums, classes,
                                   output.shape()[1], elements<Index>(output)});
    });
  }
};

}  // namespace tare::internal
