// The activation functions. To add one, write it here and list it below.
#pragma once

#include <cmath>
#include <numbers>

#include "ops/elementwise/expression.h"

namespace tare::internal::unary {

struct Relu : Expression<NumberTypes, 6> {
  static constexpr const char* name = "Relu";
  template <typename T>
  constexpr T operator()(T x) const {
    return larger(x, T{0});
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

struct Sigmoid : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Sigmoid";
  template <typename T>
  constexpr T operator()(T x) const {
    return 1 / (1 + std::exp(-x));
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

struct HardSwish : Expression<FloatTypes, 14> {
  static constexpr const char* name = "HardSwish";
  template <typename T>
  constexpr T operator()(T x) const {
    return x * smaller(larger(x / 6 + T{0.5}, T{0}), T{1});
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

struct Elu : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Elu";
  float alpha;

  explicit Elu(const Node& node) : alpha(node.attribute("alpha", 1.0F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return x < 0 ? alpha * std::expm1(x) : x;
  }
};

struct Selu : Expression<FloatTypes, 6> {
  static constexpr const char* name = "Selu";
  float alpha;
  float gamma;

  explicit Selu(const Node& node)
      : alpha(node.attribute("alpha", 1.67326319F)), gamma(node.attribute("gamma", 1.05070102F)) {}
  static void add_attributes(SchemaBuilder& schema) {
    schema.attributes<float>({"alpha", "gamma"});
  }

  template <typename T>
  constexpr T operator()(T x) const {
    return gamma * (x < 0 ? alpha * std::expm1(x) : x);
  }
};

struct Celu : Expression<FloatTypes, 12> {
  static constexpr const char* name = "Celu";
  float alpha;

  explicit Celu(const Node& node) : alpha(node.attribute("alpha", 1.0F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return larger(x, T{0}) + smaller(alpha * std::expm1(x / alpha), T{0});
  }
};

struct ThresholdedRelu : Expression<FloatTypes, 10> {
  static constexpr const char* name = "ThresholdedRelu";
  float alpha;

  explicit ThresholdedRelu(const Node& node) : alpha(node.attribute("alpha", 1.0F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return x <= alpha ? 0 : x;
  }
};

struct Swish : Expression<FloatTypes, 24> {
  static constexpr const char* name = "Swish";
  float alpha;

  explicit Swish(const Node& node) : alpha(node.attribute("alpha", 1.0F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"alpha"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    return x * Sigmoid()(alpha * x);
  }
};

struct Shrink : Expression<FloatTypes, 9> {
  static constexpr const char* name = "Shrink";
  float bias;
  float lambd;

  explicit Shrink(const Node& node)
      : bias(node.attribute("bias", 0.0F)), lambd(node.attribute("lambd", 0.5F)) {}
  static void add_attributes(SchemaBuilder& schema) { schema.attributes<float>({"bias", "lambd"}); }

  template <typename T>
  constexpr T operator()(T x) const {
    if (x < -lambd) {
      return x + bias;
    }
    return x <= lambd ? 0 : x - bias;
  }
};

struct Softsign : Expression<FloatTypes, 1> {
  static constexpr const char* name = "Softsign";
  template <typename T>
  constexpr T operator()(T x) const {
    return x / (1 + std::abs(x));
  }
};

struct Softplus : Expression<FloatTypes, 1> {
  static constexpr const char* name = "Softplus";
  template <typename T>
  constexpr T operator()(T x) const {
    return larger(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
  }
};

struct Mish : Expression<FloatTypes, 18> {
  static constexpr const char* name = "Mish";
  template <typename T>
  constexpr T operator()(T x) const {
    return x * std::tanh(Softplus()(x));
  }
};

using Activations = OperatorList<Celu, Elu, Gelu, HardSigmoid, HardSwish, LeakyRelu, Mish, Relu,
                                 Selu, Shrink, Sigmoid, Softplus, Softsign, Swish, ThresholdedRelu>;

}  // namespace tare::internal::unary
