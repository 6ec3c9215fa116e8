// What an elementwise operator is made of: a name, the types that it takes, and an expression.
// Expressions are constexpr, which lets CUDA kernels call them too.
#pragma once

#include <array>
#include <type_traits>

#include "core/op/engine.h"

namespace tare::internal {

template <typename... Operators>
struct OperatorList {
  template <typename... More>
  using With = OperatorList<Operators..., More...>;
  template <typename Other>
  using Joined = typename Other::template With<Operators...>;

  /// Registers what `describe.operator()<Operator>()` builds for each operator.
  template <typename Registered, typename Describe>
  static std::array<Registered, sizeof...(Operators)> register_each(const Describe& describe) {
    return { Registered(describe.template operator()<Operators>())... };
  }
};

/// The defaults, for an operator to derive from.
template <typename TypeSet, int64_t first_opset = 1>
struct Expression {
  using Types = TypeSet;
  static constexpr int64_t since = first_opset;
  /// An integer 0 on its right is an error, which the kernel reports.
  static constexpr bool divides = false;
  static void add_attributes(SchemaBuilder& /*schema*/) {}
};

inline constexpr const char* division_by_zero = "an integer is divided by zero";

/// An operator with attributes takes the node in its constructor.
template <typename Operator>
Operator make_expression(const Node& node) {
  if constexpr (std::is_constructible_v<Operator, const Node&>) {
    return Operator(node);
  } else {
    return {};
  }
}

/// The type in which T's arithmetic is defined for all values: integers wrap around.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
constexpr T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
constexpr T wrapping_subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
constexpr T wrapping_multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <typename T>
constexpr bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// NaN wins, as in NumPy and PyTorch.
template <typename T>
constexpr T larger(T a, T b) {
  return a < b || is_nan(b) ? b : a;
}

template <typename T>
constexpr T smaller(T a, T b) {
  return b < a || is_nan(b) ? b : a;
}

}  // namespace tare::internal
