// The operators that map each element by itself. To add one, write it here and list it below.
#pragma once

#include <cmath>
#include <limits>

#include "ops/elementwise/activations.h"
#include "ops/elementwise/trigonometry.h"

namespace tare::internal::unary {

struct Abs : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Abs";
  template <typename T>
  constexpr T operator()(T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::abs(x);
    } else {
      return x > 0 ? x : wrapping_subtract(T{0}, x);
    }
  }
};

struct Neg : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Neg";
  template <typename T>
  constexpr T operator()(T x) const {
    return wrapping_multiply(x, static_cast<T>(-1));
  }
};

struct Sign : Expression<NumberTypes, 9> {
  static constexpr const char* name = "Sign";
  template <typename T>
  constexpr T operator()(T x) const {
    if (x == 0 || is_nan(x)) {
      return x;
    }
    return static_cast<T>(x > 0 ? 1 : -1);
  }
};

struct Ceil : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Ceil";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::ceil(x);
  }
};

struct Floor : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Floor";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::floor(x);
  }
};

struct Round : Expression<FloatTypes, 11> {
  static constexpr const char* name = "Round";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::nearbyint(x);
  }
};

struct Reciprocal : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Reciprocal";
  template <typename T>
  constexpr T operator()(T x) const {
    return 1 / x;
  }
};

struct Sqrt : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Sqrt";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::sqrt(x);
  }
};

struct Exp : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Exp";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::exp(x);
  }
};

struct Log : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Log";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::log(x);
  }
};

struct Erf : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Erf";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::erf(x);
  }
};

struct Not : Expression<BooleanType, 1> {
  static constexpr const char* name = "Not";
  template <typename T>
  constexpr T operator()(T x) const {
    return !x;
  }
};

struct IsNaN : Expression<FloatTypes, 9> {
  static constexpr const char* name = "IsNaN";
  template <typename T>
  constexpr bool operator()(T x) const {
    return is_nan(x);
  }
};

struct BitwiseNot : Expression<IntegerTypes, 18> {
  static constexpr const char* name = "BitwiseNot";
  template <typename T>
  constexpr T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

struct IsInf : Expression<FloatTypes, 10> {
  static constexpr const char* name = "IsInf";
  bool negative;
  bool positive;

  explicit IsInf(const Node& node)
      : negative(node.flag("detect_negative", true)),
        positive(node.flag("detect_positive", true)) {}
  static void add_attributes(SchemaBuilder& schema) {
    schema.attributes<int64_t>({"detect_negative", "detect_positive"});
  }

  template <typename T>
  constexpr bool operator()(T x) const {
    return std::abs(x) > std::numeric_limits<T>::max() && (x < 0 ? negative : positive);
  }
};

using Operators =
    OperatorList<Abs, BitwiseNot, Ceil, Erf, Exp, Floor, IsInf, IsNaN, Log, Neg, Not, Reciprocal,
                 Round, Sign, Sqrt>::Joined<Activations>::Joined<Trigonometry>;

}  // namespace tare::internal::unary
