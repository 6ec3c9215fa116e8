// The operators that reduce along axes. To add one, write it here and list it below.
#pragma once

#include <cmath>
#include <limits>

#include "core/tensor/strided_walk.h"
#include "ops/elementwise/expression.h"

namespace tare::internal::reduce {

/// The axes that a node reduces; for a global pool, the spatial ones.
AxisSet reduced_axes(const Node& node, Inputs inputs);

/// The input, cut into the axes that stay and those that are reduced.
struct Walks {
  /// Its operands are the input and the output, which is row-major.
  StridedWalk<2> results;
  /// Over the terms of one result, in the input.
  StridedWalk<1> terms;
  int64_t term_count;

  static Walks of(const Node& node, Inputs inputs);
};

/// Floats are summed in double, and integers in 64 bits.
template <typename T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double,
                                 std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

/// The defaults, which make a sum. All work on a Total: `add` takes in a `term`, or another total.
struct Summing {
  using Types = FloatTypes::With<int32_t, int64_t, uint32_t, uint64_t>;
  /// The opset at which the axes became an input.
  static constexpr int64_t axes_input_since = 18;

  template <typename T>
  static constexpr Total<T> start() {
    return 0;
  }
  template <typename Sum>
  static constexpr Sum term(Sum x) {
    return x;
  }
  template <typename Sum>
  static constexpr Sum add(Sum sum, Sum x) {
    return wrapping_add(sum, x);
  }
  template <typename Sum>
  static constexpr Sum finish(Sum sum, int64_t /*count*/) {
    return sum;
  }
};

struct ReduceSum : Summing {
  static constexpr const char* name = "ReduceSum";
  static constexpr int64_t axes_input_since = 13;
};

struct ReduceMean : Summing {
  static constexpr const char* name = "ReduceMean";
  template <typename Sum>
  static constexpr Sum finish(Sum sum, int64_t count) {
    return std::is_integral_v<Sum> && count == 0 ? 0 : sum / static_cast<Sum>(count);
  }
};

struct ReduceProd : Summing {
  static constexpr const char* name = "ReduceProd";
  template <typename T>
  static constexpr Total<T> start() {
    return 1;
  }
  template <typename Sum>
  static constexpr Sum add(Sum product, Sum x) {
    return wrapping_multiply(product, x);
  }
};

struct ReduceL1 : Summing {
  static constexpr const char* name = "ReduceL1";
  template <typename Sum>
  static constexpr Sum term(Sum x) {
    return x > 0 ? x : wrapping_subtract(Sum{0}, x);
  }
};

struct ReduceSumSquare : Summing {
  static constexpr const char* name = "ReduceSumSquare";
  template <typename Sum>
  static constexpr Sum term(Sum x) {
    return wrapping_multiply(x, x);
  }
};

struct ReduceLogSum : Summing {
  using Types = FloatTypes;
  static constexpr const char* name = "ReduceLogSum";
  static constexpr double finish(double sum, int64_t /*count*/) { return std::log(sum); }
};

/// Its total is the logarithm already, so that no term overflows.
struct ReduceLogSumExp : Summing {
  using Types = FloatTypes;
  static constexpr const char* name = "ReduceLogSumExp";
  template <typename T>
  static constexpr double start() {
    return -std::numeric_limits<double>::infinity();
  }
  static constexpr double add(double total, double x) {
    // Two infinities of one sign have no difference.
    return larger(total, x) + std::log1p(total == x ? 1 : std::exp(-std::abs(total - x)));
  }
};

struct ReduceL2 : ReduceSumSquare {
  static constexpr const char* name = "ReduceL2";
  template <typename Sum>
  static constexpr Sum finish(Sum sum, int64_t /*count*/) {
    return convert<Sum>(std::sqrt(static_cast<double>(sum)));
  }
};

struct ReduceMax : Summing {
  using Types = NumberOrBooleanTypes;
  static constexpr const char* name = "ReduceMax";
  template <typename T>
  static constexpr Total<T> start() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? -Total<T>{Limits::infinity()} : Total<T>{Limits::lowest()};
  }
  template <typename Sum>
  static constexpr Sum add(Sum best, Sum x) {
    return larger(best, x);
  }
};

struct ReduceMin : Summing {
  using Types = NumberOrBooleanTypes;
  static constexpr const char* name = "ReduceMin";
  template <typename T>
  static constexpr Total<T> start() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  template <typename Sum>
  static constexpr Sum add(Sum best, Sum x) {
    return smaller(best, x);
  }
};

using Operators = OperatorList<ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax,
                               ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare>;

}  // namespace tare::internal::reduce
