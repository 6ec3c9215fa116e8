// The circular and hyperbolic functions. To add one, write it here and list it below.
#pragma once

#include <cmath>

#include "ops/elementwise/expression.h"

namespace tare::internal::unary {

struct Sin : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Sin";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::sin(x);
  }
};

struct Cos : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Cos";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::cos(x);
  }
};

struct Tan : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Tan";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::tan(x);
  }
};

struct Asin : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Asin";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::asin(x);
  }
};

struct Acos : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Acos";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::acos(x);
  }
};

struct Atan : Expression<FloatTypes, 7> {
  static constexpr const char* name = "Atan";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::atan(x);
  }
};

struct Sinh : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Sinh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::sinh(x);
  }
};

struct Cosh : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Cosh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::cosh(x);
  }
};

struct Tanh : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Tanh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::tanh(x);
  }
};

struct Asinh : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Asinh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::asinh(x);
  }
};

struct Acosh : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Acosh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::acosh(x);
  }
};

struct Atanh : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Atanh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::atanh(x);
  }
};

using Trigonometry =
    OperatorList<Acos, Acosh, Asin, Asinh, Atan, Atanh, Cos, Cosh, Sin, Sinh, Tan, Tanh>;

}  // namespace tare::internal::unary
