// What every Highway kernel shares. Like they are, this is compiled once for each target.
#if defined(TARE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_SIMD_INL_H
#undef TARE_SIMD_INL_H
#else
#define TARE_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/graph/activation.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
inline constexpr Tag tag;
inline constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(tag));

/// An array for vectors. The members of std::array lie outside Highway's target region, so on Arm
/// they cannot inline a vector's constructor.
template <typename Element, size_t count>
struct Several {
  Element elements[count];  // NOLINT(*-avoid-c-arrays)

  HWY_INLINE Several() {}  // NOLINT(*-use-equals-default): that would lie outside it too.
  template <typename... Rest>
  HWY_INLINE Several(Element first, Element second, Rest... rest)
      : elements{first, second, rest...} {}

  HWY_INLINE Element& operator[](size_t index) { return elements[index]; }
  HWY_INLINE const Element& operator[](size_t index) const { return elements[index]; }
};

template <size_t count>
using Vectors = Several<Vector, count>;

HWY_INLINE Vector splat(float value) { return hn::Set(tag, value); }
HWY_INLINE Vector load(const float* source) { return hn::LoadU(tag, source); }
HWY_INLINE void store(Vector value, float* destination) { hn::StoreU(value, tag, destination); }

/// Touches only the first `count` elements, if that is less than a vector. Other lanes are 0.
HWY_INLINE Vector load(const float* source, int64_t count) {
  if (count >= lanes) {
    return load(source);
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<float, lanes> part{};
  std::copy_n(source, count, part.data());
  return load(part.data());
#else
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#endif
}

HWY_INLINE void store(Vector value, float* destination, int64_t count) {
  if (count >= lanes) {
    store(value, destination);
    return;
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<float, lanes> part{};
  store(value, part.data());
  std::copy_n(part.data(), count, destination);
#else
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, destination);
#endif
}

/// Calls `visit(at, left)` for each vector of `count` elements. `left` is `lanes`, as a constant,
/// in all but the last.
HWY_INLINE void for_each_part(int64_t count, const auto& visit) {
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) {
    visit(at, lanes);
  }
  if (at < count) {
    visit(at, count - at);
  }
}

/// Puts `filler` in the lanes from `count` on.
HWY_INLINE Vector first_lanes(Vector value, int64_t count, Vector filler) {
  return count >= lanes ? value : hn::IfThenElse(hn::FirstN(tag, count), value, filler);
}

HWY_INLINE float total(Vector value) { return hn::GetLane(hn::SumOfLanes(tag, value)); }

/// NaN wins, and of two equals the first.
template <typename AnyVector>
HWY_INLINE AnyVector larger(AnyVector a, AnyVector b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a);
}

template <typename AnyVector>
HWY_INLINE AnyVector smaller(AnyVector a, AnyVector b) {
  return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
}

/// NaN passes: it is the second operand, which x86 prefers, and other targets select.
HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(high, hn::Max(low, x));
#else
  const Vector raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

/// Coefficients start with the highest power's.
template <typename... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  Vector sum = splat(first);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

/// Within 2 units in the last place. Results too small for a normal float are 0.
HWY_INLINE Vector exp(Vector x) {
  const Vector smallest = splat(-87.33F);
  const Vector bounded = clamp(x, smallest, splat(89.0F));
  const Vector logarithm = hn::Mul(bounded, splat(1.44269504F));
  const auto power = hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(x), logarithm));
  const Vector whole = hn::ConvertTo(tag, power);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vector rest = hn::NegMulAdd(whole, splat(1.42860682e-6F),
                                    hn::NegMulAdd(whole, splat(0.693145751953125F), bounded));
  const Vector series =
      polynomial(rest, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  // The power may be 128, which no one float holds.
  const auto half = hn::ShiftRight<1>(power);
  const auto bias = hn::Set(hn::RebindToSigned<Tag>(), 127);
  const Vector first = hn::BitCast(tag, hn::ShiftLeft<23>(hn::Add(half, bias)));
  const Vector second = hn::BitCast(tag, hn::ShiftLeft<23>(hn::Add(hn::Sub(power, half), bias)));
  return hn::IfThenZeroElse(hn::Lt(x, smallest), hn::Mul(hn::Mul(series, first), second));
}

/// The same for x up to 0, in half the time, by a minimax fit and with no care for overflow.
HWY_INLINE Vector exp_of_negative(Vector x) {
  // Adding this rounds to a whole number, and leaves the bits of a float's exponent at the end.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector rounded = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vector whole = hn::Sub(rounded, rounder);
  const Vector rest = hn::NegMulAdd(whole, splat(1.42860682e-6F),
                                    hn::NegMulAdd(whole, splat(0.693145751953125F), x));
  const Vector fit = polynomial(rest, 8.290306207e-03F, 4.189797610e-02F, 1.666763659e-01F,
                                4.999914919e-01F, 9.999997070e-01F, 1.0F);
  const Vector power =
      hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.33F)), hn::Mul(fit, power));
}

/// A minimax rational fit, within 4e-7. Past 3.92 the true value rounds to 1.
HWY_INLINE Vector erf(Vector x) {
  const Vector square = hn::Mul(x, x);
  const Vector above = polynomial(square, 2.050084002e-06F, 2.848837700e-04F, 3.765652993e-03F,
                                  5.274883443e-02F, 1.904072749e-01F, 1.128379146F);
  const Vector below = polynomial(square, 3.809173599e-05F, 1.162544701e-03F, 1.496928831e-02F,
                                  1.141094499e-01F, 5.020767945e-01F, 1.0F);
  const Vector one = splat(1.0F);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(3.92F)), hn::CopySign(one, x),
                        clamp(hn::Div(hn::Mul(x, above), below), splat(-1.0F), one));
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Vector one = splat(1.0F);
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), small, one), hn::Add(one, small));
}

/// Near 0 the quotient of exponentials cancels, and a least-squares fit takes its place.
HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector square = hn::Mul(x, x);
  const Vector series = polynomial(square, -5.703942536e-03F, 2.063777555e-02F, -5.373913132e-02F,
                                   1.333143147e-01F, -3.333328127e-01F, 1.0F);
  const Vector small = exp_of_negative(hn::Mul(size, splat(-2.0F)));
  const Vector one = splat(1.0F);
  const Vector quotient = hn::Div(hn::Sub(one, small), hn::Add(one, small));
  return hn::IfThenElse(hn::Lt(size, splat(0.625F)), hn::Mul(x, series), hn::CopySign(quotient, x));
}

/// By a minimax fit to the logarithm of the normal distribution's tail. 1 + erf would cancel for
/// negative x, where most of a network's inputs lie, and its error would add up over a layer.
HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = exp_of_negative(polynomial(
      hn::Abs(x), -1.494319918e-06F, 2.180354386e-05F, -1.038104165e-04F, -1.533272152e-04F,
      4.968008958e-03F, -3.643346205e-02F, -3.182855844e-01F, -7.978865504e-01F, -0.693147181F));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), tail, hn::Sub(splat(1.0F), tail)));
}

HWY_INLINE Vector activate(Vector x, const Activation& activation) {
  if (activation.kind == Activation::Kind::clamp) {
    return clamp(x, splat(activation.low), splat(activation.high));
  }
  return activation.kind == Activation::Kind::gelu ? gelu(x) : x;
}

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
