// The operators that map each element by itself. To add one, write it here and list it below.
#pragma once

#include <cmath>
#include <numbers>

#include "ops/elementwise/expression.h"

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

struct Relu : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Relu";
  template <typename T>
  constexpr T operator()(T x) const {
    return larger(x, T{0});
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

struct Tanh : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Tanh";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::tanh(x);
  }
};

struct Erf : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Erf";
  template <typename T>
  constexpr T operator()(T x) const {
    return std::erf(x);
  }
};

struct Sigmoid : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Sigmoid";
  template <typename T>
  constexpr T operator()(T x) const {
    return 1 / (1 + std::exp(-x));
  }
};

struct HardSwish : Expression<FloatTypes, 14> {
  static constexpr const char* name = "HardSwish";
  template <typename T>
  constexpr T operator()(T x) const {
    return x * smaller(larger(x / 6 + T{0.5}, T{0}), T{1});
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

struct Gelu : Expression<FloatTypes, 20> {
  static constexpr const char* name = "Gelu";
  bool approximate;

  explicit Gelu(const Node& node)
      : approximate(node.choice<bool>("approximate", {"none", "tanh"})) {}
  static void add_attributes(SchemaBuilder& schema) {
    schema.attributes<std::string>({"approximate"});
  }

  template <typename T>
  constexpr T operator()(T x) const {
    constexpr T slope = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
    const T step = approximate ? std::tanh(slope * (x + static_cast<T>(0.044715) * x * x * x))
                               : std::erf(x / std::numbers::sqrt2_v<T>);
    return x / 2 * (1 + step);
  }
};

struct LeakyRelu : Expression<FloatTypes, 6> {
  static constexpr const char* name = "LeakyRelu";
  float alpha;

  explicit LeakyRelu(const Node& node) : alpha(node.attribute("alpha", 0.01F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return x < 0 ? alpha * x : x;
  }
};

struct HardSigmoid : Expression<FloatTypes, 6> {
  static constexpr const char* name = "HardSigmoid";
  float alpha;
  float beta;

  explicit HardSigmoid(const Node& node)
      : alpha(node.attribute("alpha", 0.2F)), beta(node.attribute("beta", 0.5F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha", "beta"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return smaller(larger(alpha * x + beta, T{0}), T{1});
  }
};

using Operators =
    OperatorList<Abs, Ceil, Cos, Erf, Exp, Floor, Gelu, HardSigmoid, HardSwish, IsNaN, LeakyRelu,
                 Log, Neg, Not, Reciprocal, Relu, Round, Sigmoid, Sign, Sin, Sqrt, Tanh>;

}  // namespace tare::internal::unary
