// The elementwise operators in StableHLO.
#include <limits>
#include <numbers>

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

/// By Horner's rule, the highest power first.
Array polynomial(const Array& x, std::initializer_list<double> coefficients) {
  Array sum = x.function->scalar(x.type, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) {
    sum = sum * x + coefficient;
  }
  return sum;
}

/// StableHLO has none. This is Taylor's series near 0, and elsewhere formula 7.1.26 of Abramowitz
/// and Stegun, which is within 1.5e-7.
Array erf(const Array& x) {
  const Array near = x * (2 * std::numbers::inv_sqrtpi) *
                     polynomial(x * x, {-1.0 / 1320, 1.0 / 216, -1.0 / 42, 0.1, -1.0 / 3, 1});
  const Array size = apply(Unary::abs, x);
  const Array t = 1 / (1 + 0.3275911 * size);
  const Array far =
      1 - polynomial(t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0}) *
              apply(Unary::exp, -(x * x));
  return select(size < 0.5, near, select(x < 0, -far, far));
}

Array within(const Array& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}

Array softplus(const Array& x) {
  return maximum(x, 0) + apply(Unary::log1p, apply(Unary::exp, -apply(Unary::abs, x)));
}

Array elu(const Array& x, double alpha) { return select(x < 0, alpha * apply(Unary::expm1, x), x); }

Array cosine_of_arcsine(const Array& x) { return apply(Unary::sqrt, (1 - x) * (1 + x)); }

/// The form of an operator of unary.h, which reads its attributes.
template <typename Operator>
EngineBuilder mapped(Array (*write)(const Array& x, const Operator& op)) {
  const auto form = [write](FormContext& c) {
    return write(c[0], make_expression<Operator>(c.node));
  };
  return engine_for(Operator::name, form).types(Float32Type::values);
}

template <typename Operator>
EngineBuilder mapped(Unary operation) {
  const auto form = [operation](FormContext& c) { return apply(operation, c[0]); };
  return engine_for(Operator::name, form).types(Float32Type::values);
}

/// Combines the inputs from left to right.
template <typename Operator, typename Operation>
EngineBuilder combined(Operation operation) {
  const auto form = [operation](FormContext& c) {
    Array result = c[0];
    for (const Array& next : c.arrays().subspan(1)) {
      if constexpr (std::is_same_v<Operation, Binary>) {
        result = apply(operation, result, next);
      } else if constexpr (std::is_same_v<Operation, Comparison>) {
        result = compare(operation, result, next);
      } else {
        result = operation(result, next);
      }
    }
    return result;
  };
  return engine_for(Operator::name, form).types(Operator::Types::values);
}

const std::vector<DeferredForm> unary_forms{
    mapped<unary::Abs>(Unary::abs).types(SignedNumbers::values),
    mapped<unary::Neg>(Unary::negate).types(SignedNumbers::values),
    mapped<unary::Sign>(Unary::sign).types(SignedNumbers::values),
    mapped<unary::Not>(Unary::invert).types(BooleanType::values),
    mapped<unary::BitwiseNot>(Unary::invert).types(IntegerTypes::values),
    mapped<unary::Ceil>(Unary::ceil),
    mapped<unary::Floor>(Unary::floor),
    mapped<unary::Round>(Unary::round_to_even),
    mapped<unary::Sqrt>(Unary::sqrt),
    mapped<unary::Exp>(Unary::exp),
    mapped<unary::Log>(Unary::log),
    mapped<unary::Sin>(Unary::sin),
    mapped<unary::Cos>(Unary::cos),
    mapped<unary::Tanh>(Unary::tanh),
    mapped<unary::Sigmoid>(Unary::logistic),
    mapped<unary::Reciprocal>([](const Array& x, const auto&) { return 1 / x; }),
    mapped<unary::Erf>([](const Array& x, const auto&) { return erf(x); }),
    mapped<unary::IsNaN>([](const Array& x, const auto&) { return nans_of(x); }),
    mapped<unary::IsInf>([](const Array& x, const auto& op) {
      constexpr double infinity = std::numeric_limits<double>::infinity();
      constexpr double never = std::numeric_limits<double>::quiet_NaN();
      return equal(x, op.positive ? infinity : never) | equal(x, op.negative ? -infinity : never);
    }),
    mapped<unary::Tan>(
        [](const Array& x, const auto&) { return apply(Unary::sin, x) / apply(Unary::cos, x); }),
    mapped<unary::Atan>([](const Array& x, const auto&) { return apply(Binary::atan2, x, 1); }),
    mapped<unary::Asin>(
        [](const Array& x, const auto&) { return apply(Binary::atan2, x, cosine_of_arcsine(x)); }),
    mapped<unary::Acos>(
        [](const Array& x, const auto&) { return apply(Binary::atan2, cosine_of_arcsine(x), x); }),
    mapped<unary::Atanh>([](const Array& x, const auto&) {
      return (apply(Unary::log1p, x) - apply(Unary::log1p, -x)) * 0.5;
    }),
    mapped<unary::Relu>([](const Array& x, const auto&) {
      return maximum(x, 0);
    }).types(Numbers::values),
    mapped<unary::LeakyRelu>(
        [](const Array& x, const auto& op) { return select(x < 0, op.alpha * x, x); }),
    mapped<unary::HardSigmoid>(
        [](const Array& x, const auto& op) { return within(op.alpha * x + op.beta, 0, 1); }),
    mapped<unary::HardSwish>(
        [](const Array& x, const auto&) { return x * within(x / 6 + 0.5, 0, 1); }),
    mapped<unary::Gelu>([](const Array& x, const auto& op) {
      constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      const Array step = op.approximate ? apply(Unary::tanh, slope * (x + 0.044715 * x * x * x))
                                        : erf(x / std::numbers::sqrt2);
      return x * 0.5 * (1 + step);
    }),
    mapped<unary::Elu>([](const Array& x, const auto& op) { return elu(x, op.alpha); }),
    mapped<unary::Selu>([](const Array& x, const auto& op) { return op.gamma * elu(x, op.alpha); }),
    mapped<unary::Celu>([](const Array& x, const auto& op) {
      return maximum(x, 0) + minimum(op.alpha * apply(Unary::expm1, x / op.alpha), 0);
    }),
    mapped<unary::ThresholdedRelu>(
        [](const Array& x, const auto& op) { return select(x <= op.alpha, 0, x); }),
    mapped<unary::Swish>(
        [](const Array& x, const auto& op) { return x * apply(Unary::logistic, op.alpha * x); }),
    mapped<unary::Shrink>([](const Array& x, const auto& op) {
      return select(x < -op.lambd, x + op.bias, select(x <= op.lambd, 0, x - op.bias));
    }),
    mapped<unary::Softsign>(
        [](const Array& x, const auto&) { return x / (1 + apply(Unary::abs, x)); }),
    mapped<unary::Softplus>([](const Array& x, const auto&) { return softplus(x); }),
    mapped<unary::Mish>(
        [](const Array& x, const auto&) { return x * apply(Unary::tanh, softplus(x)); }),
};

const std::vector<DeferredForm> binary_forms{
    combined<binary::Add>(Binary::add),
    combined<binary::Sum>(Binary::add),
    combined<binary::Sub>(Binary::subtract),
    combined<binary::Mul>(Binary::multiply),
    combined<binary::And>(Binary::both),
    combined<binary::Or>(Binary::either),
    combined<binary::Xor>(Binary::just_one),
    combined<binary::BitwiseAnd>(Binary::both),
    combined<binary::BitwiseOr>(Binary::either),
    combined<binary::BitwiseXor>(Binary::just_one),
    combined<binary::Equal>(Comparison::equal),
    combined<binary::Less>(Comparison::less),
    combined<binary::LessOrEqual>(Comparison::less_or_equal),
    combined<binary::Greater>(Comparison::greater),
    combined<binary::GreaterOrEqual>(Comparison::greater_or_equal),
    combined<binary::Max>(maximum),
    combined<binary::Min>(minimum),
    combined<binary::PRelu>(
        [](const Array& x, const Array& slope) { return select(x < 0, x * slope, x); }),
};

const Array& checked_divisor(FormContext& c) {
  if (!is_float(c[1].type)) {
    c.fail_if(equal(c[1], 0), division_by_zero);
  }
  return c[1];
}

Array write_div(FormContext& c) { return divide_exactly(c[0], checked_divisor(c)); }

Array write_mod(FormContext& c) {
  const Array rest = apply(Binary::remainder, c[0], checked_divisor(c));
  return binary::Mod(c.node).like_c
             ? rest
             : select(unequal(rest, 0) & unequal(rest > 0, c[1] > 0), rest + c[1], rest);
}

Array write_pow(FormContext& c) { return apply(Binary::power, c[0], convert_to(c[0].type, c[1])); }

Array write_clip(FormContext& c) {
  const auto bound = [&](size_t input, const char* key, float fallback) {
    return c.has(input) ? Operand(reshape(c[input], {})) : Operand(c.node.attribute(key, fallback));
  };
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return within(c[0], bound(1, "min", -infinity), bound(2, "max", infinity));
}

Array write_cast(FormContext& c) { return c[0]; }

TARE_STABLEHLO("Div", write_div).types(Numbers::values);
TARE_STABLEHLO("Mod", write_mod).types(Numbers::values);
TARE_STABLEHLO("Pow", write_pow).types(Float32Type::values);
TARE_STABLEHLO("Clip", write_clip).types(Numbers::values);
TARE_STABLEHLO("Where", [](FormContext& c) { return select(c[0], c[1], c[2]); });
TARE_STABLEHLO("Cast", write_cast);
TARE_STABLEHLO("CastLike", write_cast);

}  // namespace
}  // namespace tare::internal::hlo
