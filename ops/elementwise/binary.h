// The operators that combine broadcast tensors. To add one, write it here and list it below.
#pragma once

#include <cmath>
#include <utility>

#include "ops/elementwise/expression.h"

namespace tare::internal::binary {

struct Add : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Add";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return wrapping_add(a, b);
  }
};

struct Sub : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Sub";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return wrapping_subtract(a, b);
  }
};

struct Mul : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Mul";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return wrapping_multiply(a, b);
  }
};

struct Div : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Div";
  static constexpr bool divides = true;
  template <typename T>
  constexpr T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1))) {
        return wrapping_subtract(T{0}, a);
      }
    }
    return static_cast<T>(a / b);
  }
};

struct And : Expression<BooleanType, 7> {
  static constexpr const char* name = "And";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return a && b;
  }
};

struct Or : Expression<BooleanType, 7> {
  static constexpr const char* name = "Or";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return a || b;
  }
};

struct Xor : Expression<BooleanType, 7> {
  static constexpr const char* name = "Xor";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return a != b;
  }
};

struct Equal : Expression<NumberOrBooleanTypes, 7> {
  static constexpr const char* name = "Equal";
  template <typename T>
  constexpr bool operator()(T a, T b) const {
    return a == b;
  }
};

struct Greater : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Greater";
  template <typename T>
  constexpr bool operator()(T a, T b) const {
    return a > b;
  }
};

struct GreaterOrEqual : Expression<NumberTypes, 12> {
  static constexpr const char* name = "GreaterOrEqual";
  template <typename T>
  constexpr bool operator()(T a, T b) const {
    return a >= b;
  }
};

struct Less : Expression<NumberTypes, 7> {
  static constexpr const char* name = "Less";
  template <typename T>
  constexpr bool operator()(T a, T b) const {
    return a < b;
  }
};

struct LessOrEqual : Expression<NumberTypes, 12> {
  static constexpr const char* name = "LessOrEqual";
  template <typename T>
  constexpr bool operator()(T a, T b) const {
    return a <= b;
  }
};

struct Max : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Max";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return larger(a, b);
  }
};

struct Min : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Min";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return smaller(a, b);
  }
};

struct Sum : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Sum";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return a + b;
  }
};

struct Mod : Expression<NumberTypes, 10> {
  static constexpr const char* name = "Mod";
  static constexpr bool divides = true;
  /// The remainder takes the dividend's sign, as in C, and not the divisor's, as in Python.
  bool like_c;

  explicit Mod(const Node& node) : like_c(node.flag("fmod")) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<int64_t>({"fmod"}); }

  template <typename T>
  constexpr T operator()(T a, T b) const {
    T rest = 0;
    if constexpr (std::is_floating_point_v<T>) {
      rest = std::fmod(a, b);
    } else {
      rest = b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : static_cast<T>(a % b);
    }
    return !like_c && rest != 0 && (rest > 0) != (b > 0) ? wrapping_add(rest, b) : rest;
  }
};

struct PRelu : Expression<FloatTypes, 7> {
  static constexpr const char* name = "PRelu";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return a < 0 ? a * b : a;
  }
};

struct BitwiseAnd : Expression<IntegerTypes, 18> {
  static constexpr const char* name = "BitwiseAnd";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return static_cast<T>(a & b);
  }
};

struct BitwiseOr : Expression<IntegerTypes, 18> {
  static constexpr const char* name = "BitwiseOr";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return static_cast<T>(a | b);
  }
};

struct BitwiseXor : Expression<IntegerTypes, 18> {
  static constexpr const char* name = "BitwiseXor";
  template <typename T>
  constexpr T operator()(T a, T b) const {
    return static_cast<T>(a ^ b);
  }
};

struct BitShift : Expression<TypeList<uint8_t, uint16_t, uint32_t, uint64_t>, 11> {
  static constexpr const char* name = "BitShift";
  bool goes_right;

  explicit BitShift(const Node& node)
      : goes_right(node.choice<bool>("direction", {"LEFT", "RIGHT"})) {
    TARE_CHECK_MODEL(node.attributes.contains("direction"), "the attribute 'direction' is missing");
  }
  static void add_attributes(SchemaBuilder& schema) {
    schema.attributes<std::string>({"direction"});
  }

  template <typename T>
  constexpr T operator()(T a, T b) const {
    if (b >= 8 * sizeof(T)) {
      return 0;
    }
    return static_cast<T>(goes_right ? uint64_t{a} >> b : uint64_t{a} << b);
  }
};

// Pow's exponent has a type of its own, so it is in neither list.

struct FloatPow : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Pow";
  template <typename T, typename Exponent>
  constexpr T operator()(T base, Exponent exponent) const {
    using Wide = std::conditional_t<std::is_same_v<T, Exponent>, T, double>;
    return exponent == 2
               ? wrapping_multiply(base, base)
               : convert<T>(std::pow(static_cast<Wide>(base), static_cast<Wide>(exponent)));
  }
};

struct Pow : Expression<TypeList<float, double, int32_t, int64_t>, 7> {
  template <typename T, typename Exponent>
  T operator()(T base, Exponent exponent) const {
    if constexpr (std::is_integral_v<T> && std::is_integral_v<Exponent>) {
      if (std::cmp_less(exponent, 0) && base != 1 && base != -1) {
        TARE_CHECK(base != 0, "{}", division_by_zero);
        return 0;
      }
      T result = 1;
      for (auto bits = static_cast<uint64_t>(int64_t{0} + exponent); bits != 0; bits >>= 1U) {
        result = (bits & 1U) != 0 ? wrapping_multiply(result, base) : result;
        base = wrapping_multiply(base, base);
      }
      return result;
    } else {
      return FloatPow()(base, exponent);
    }
  }
};

using Operators = OperatorList<Add, And, BitwiseAnd, BitwiseOr, BitwiseXor, Div, Equal, Greater,
                               GreaterOrEqual, Less, LessOrEqual, Mod, Mul, Or, PRelu, Sub, Xor>;
/// With those whose types no GPU kernel takes.
using HostOperators = Operators::With<BitShift>;
/// These take any number of inputs, from left to right.
using VariadicOperators = OperatorList<Max, Min, Sum>;

}  // namespace tare::internal::binary
