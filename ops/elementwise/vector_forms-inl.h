// The elementwise operators on whole vectors. One with no form here is computed lane by lane. Like
// the Highway kernels, this is compiled once for each target.
#if defined(TARE_VECTOR_FORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_VECTOR_FORMS_INL_H
#undef TARE_VECTOR_FORMS_INL_H
#else
#define TARE_VECTOR_FORMS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "ops/cpu/simd-inl.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

template <typename Operator>
constexpr bool is_unary = std::is_invocable_v<Operator, float>;

/// The operator's own expression. A unary one ignores `b`.
template <typename Operator>
HWY_NOINLINE Vector lane_by_lane(const Operator& expression, Vector a, Vector b) {
  std::array<float, lanes> left;
  std::array<float, lanes> right;
  store(a, left.data());
  store(b, right.data());
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if constexpr (is_unary<Operator>) {
      left[lane] = static_cast<float>(expression(left[lane]));
    } else {
      left[lane] = static_cast<float>(expression(left[lane], right[lane]));
    }
  }
  return load(left.data());
}

/// For a fast form that holds only in some lanes. No lane's result depends on its neighbours.
template <typename Operator>
HWY_INLINE Vector where_valid(Mask is_valid, Vector fast, const Operator& expression, Vector a,
                              Vector b) {
  return hn::AllTrue(tag, is_valid)
             ? fast
             : hn::IfThenElse(is_valid, fast, lane_by_lane(expression, a, b));
}

HWY_INLINE Vector as_number(Mask mask) { return hn::IfThenElseZero(mask, splat(1)); }
HWY_INLINE Mask is_negative(Vector x) { return hn::Lt(x, splat(0)); }
HWY_INLINE Vector unit_clamp(Vector x) { return clamp(x, splat(0), splat(1)); }
/// For the lanes that are below 0. Others give 0.
HWY_INLINE Vector expm1_of_negative(Vector x) {
  return hn::Expm1(tag, hn::IfThenElseZero(is_negative(x), hn::Max(x, splat(-20))));
}
/// Highway's sine and cosine lose accuracy on large angles.
HWY_INLINE Mask is_small_angle(Vector x) { return hn::Lt(hn::Abs(x), splat(1024)); }

// NOLINTBEGIN(readability-named-parameter): most take an operator only to be chosen by its type.
HWY_INLINE Vector form(unary::Abs, Vector x) { return hn::Abs(x); }
HWY_INLINE Vector form(unary::Neg, Vector x) { return hn::Neg(x); }
HWY_INLINE Vector form(unary::Ceil, Vector x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_INLINE Vector form(unary::Floor, Vector x) { return hn::CopySign(hn::Floor(x), x); }
HWY_INLINE Vector form(unary::Round, Vector x) { return hn::CopySign(hn::Round(x), x); }
HWY_INLINE Vector form(unary::Reciprocal, Vector x) { return hn::Div(splat(1), x); }
HWY_INLINE Vector form(unary::Sqrt, Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector form(unary::Exp, Vector x) { return exp(x); }
HWY_INLINE Vector form(unary::Erf, Vector x) { return erf(x); }
HWY_INLINE Vector form(unary::Not, Vector x) { return as_number(hn::Eq(x, splat(0))); }
HWY_INLINE Vector form(unary::IsNaN, Vector x) { return as_number(hn::IsNaN(x)); }
HWY_INLINE Vector form(unary::Relu, Vector x) { return larger(x, splat(0)); }
HWY_INLINE Vector form(unary::Sigmoid, Vector x) { return sigmoid(x); }
HWY_INLINE Vector form(unary::Tanh, Vector x) { return tanh(x); }
HWY_INLINE Vector form(unary::Softplus, Vector x) {
  return hn::Add(larger(x, splat(0)), hn::Log1p(tag, exp_of_negative(hn::Neg(hn::Abs(x)))));
}
/// tanh(softplus(x)) is n / (n + 2), where n = e^x (e^x + 2). Above 0, both are divided by e^2x.
HWY_INLINE Vector form(unary::Mish, Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Vector twice = hn::Add(small, small);
  const Mask is_below = is_negative(x);
  const Vector n =
      hn::IfThenElse(is_below, hn::MulAdd(small, small, twice), hn::Add(twice, splat(1)));
  const Vector two = hn::IfThenElse(is_below, splat(2), hn::Mul(twice, small));
  return hn::Mul(x, hn::Div(n, hn::Add(n, two)));
}
HWY_INLINE Vector form(unary::Softsign, Vector x) {
  return hn::Div(x, hn::Add(splat(1), hn::Abs(x)));
}
HWY_INLINE Vector form(unary::Sign, Vector x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0)), hn::CopySign(splat(1), x), x);
}
HWY_INLINE Vector form(unary::HardSwish, Vector x) {
  return hn::Mul(x, unit_clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F))));
}
HWY_INLINE Vector form(unary::HardSigmoid line, Vector x) {
  return unit_clamp(hn::Add(hn::Mul(splat(line.alpha), x), splat(line.beta)));
}
HWY_INLINE Vector form(unary::LeakyRelu leak, Vector x) {
  return hn::IfThenElse(is_negative(x), hn::Mul(splat(leak.alpha), x), x);
}
HWY_INLINE Vector form(unary::Swish swish, Vector x) {
  return hn::Mul(x, sigmoid(hn::Mul(splat(swish.alpha), x)));
}
HWY_INLINE Vector form(unary::Elu elu, Vector x) {
  return hn::IfThenElse(is_negative(x), hn::Mul(splat(elu.alpha), expm1_of_negative(x)), x);
}
HWY_INLINE Vector form(unary::Selu selu, Vector x) {
  const Vector below = hn::Mul(splat(selu.alpha), expm1_of_negative(x));
  return hn::Mul(splat(selu.gamma), hn::IfThenElse(is_negative(x), below, x));
}
HWY_INLINE Vector form(unary::Gelu kind, Vector x) {
  if (!kind.approximate) {
    return gelu(x);
  }
  // (1 + tanh(y)) / 2 is sigmoid(2 y).
  constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), slope * 0.044715F, slope))));
}
HWY_INLINE Vector form(unary::Log log, Vector x) {
  const Mask is_normal = hn::And(hn::Ge(x, splat(0x1p-126F)), hn::Lt(x, splat(INFINITY)));
  return where_valid(is_normal, hn::Log(tag, hn::IfThenElse(is_normal, x, splat(1))), log, x, x);
}
HWY_INLINE Vector form(unary::Sin sine, Vector x) {
  const Mask is_small = is_small_angle(x);
  return where_valid(is_small, hn::Sin(tag, hn::IfThenElseZero(is_small, x)), sine, x, x);
}
HWY_INLINE Vector form(unary::Cos cosine, Vector x) {
  const Mask is_small = is_small_angle(x);
  return where_valid(is_small, hn::Cos(tag, hn::IfThenElseZero(is_small, x)), cosine, x, x);
}

HWY_INLINE Vector form(binary::Add, Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector form(binary::Sum, Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector form(binary::Sub, Vector a, Vector b) { return hn::Sub(a, b); }
HWY_INLINE Vector form(binary::Mul, Vector a, Vector b) { return hn::Mul(a, b); }
HWY_INLINE Vector form(binary::Div, Vector a, Vector b) { return hn::Div(a, b); }
HWY_INLINE Vector form(binary::Max, Vector a, Vector b) { return larger(a, b); }
HWY_INLINE Vector form(binary::Min, Vector a, Vector b) { return smaller(a, b); }
HWY_INLINE Vector form(binary::And, Vector a, Vector b) { return hn::And(a, b); }
HWY_INLINE Vector form(binary::Or, Vector a, Vector b) { return hn::Or(a, b); }
HWY_INLINE Vector form(binary::Xor, Vector a, Vector b) { return as_number(hn::Not(hn::Eq(a, b))); }
HWY_INLINE Vector form(binary::Equal, Vector a, Vector b) { return as_number(hn::Eq(a, b)); }
HWY_INLINE Vector form(binary::Less, Vector a, Vector b) { return as_number(hn::Lt(a, b)); }
HWY_INLINE Vector form(binary::LessOrEqual, Vector a, Vector b) { return as_number(hn::Le(a, b)); }
HWY_INLINE Vector form(binary::Greater, Vector a, Vector b) { return as_number(hn::Gt(a, b)); }
HWY_INLINE Vector form(binary::GreaterOrEqual, Vector a, Vector b) {
  return as_number(hn::Ge(a, b));
}
HWY_INLINE Vector form(binary::PRelu, Vector a, Vector b) {
  return hn::IfThenElse(is_negative(a), hn::Mul(a, b), a);
}
/// Squares and cubes, which are what models have.
HWY_INLINE Vector form(binary::FloatPow power, Vector base, Vector exponent) {
  const Mask cubes = hn::Eq(exponent, splat(3));
  const Vector square = hn::Mul(base, base);
  return where_valid(hn::Or(cubes, hn::Eq(exponent, splat(2))),
                     hn::IfThenElse(cubes, hn::Mul(square, base), square), power, base, exponent);
}
// NOLINTEND(readability-named-parameter)

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
