#include "ops/cpu/vector_math.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/vector_math.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

HWY_FLATTEN float softmax_row(const float* input, int64_t count, float* output,
                              const Scaling& scaling) {
  const Vector scale = splat(scaling.scale);
  const float* const terms = scaling.terms;
  Vector largest = splat(-INFINITY);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    Vector score = hn::Mul(load(input + at, left), scale);
    score = terms != nullptr ? hn::Add(score, load(terms + at, left)) : score;
    store(score, output + at, left);
    largest = hn::Max(largest, first_lanes(score, left, largest));
  });
  largest = hn::MaxOfLanes(tag, largest);
  Vector sum = hn::Zero(tag);
  Mask has_nan = hn::IsNaN(sum);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector score = load(output + at, left);
    const Vector power = exp_of_negative(hn::Sub(score, largest));
    store(power, output + at, left);
    sum = hn::Add(sum, first_lanes(power, left, hn::Zero(tag)));
    has_nan = hn::Or(has_nan, hn::IsNaN(score));
  });
  const Vector share = splat(1.0F / total(sum));
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    store(hn::Mul(load(output + at, left), share), output + at, left);
  });
  return hn::AllFalse(tag, has_nan) ? hn::GetLane(largest) : NAN;
}

RowStatistics normalize_row(const float* input, int64_t count, const float* scale,
                            const float* bias, float epsilon, float* output) {
  Vector sum = hn::Zero(tag);
  for (int64_t at = 0; at < count; at += lanes) {
    sum = hn::Add(sum, load(input + at, count - at));
  }
  const float mean = total(sum) / static_cast<float>(count);
  Vector squares = hn::Zero(tag);
  for (int64_t at = 0; at < count; at += lanes) {
    const Vector centred =
        first_lanes(hn::Sub(load(input + at, count - at), splat(mean)), count - at, hn::Zero(tag));
    squares = hn::MulAdd(centred, centred, squares);
  }
  const float inverse = 1.0F / std::sqrt(total(squares) / static_cast<float>(count) + epsilon);
  for (int64_t at = 0; at < count; at += lanes) {
    const int64_t left = count - at;
    const Vector normal = hn::Mul(hn::Sub(load(input + at, left), splat(mean)), splat(inverse));
    const Vector shift = bias != nullptr ? load(bias + at, left) : hn::Zero(tag);
    store(hn::MulAdd(normal, load(scale + at, left), shift), output + at, left);
  }
  return {mean, inverse};
}

template <int vectors>
HWY_INLINE void blend_part(std::span<const WeightedRow> rows, int64_t at, int64_t left,
                           float* output) {
  std::array<Vector, vectors> sums;
  sums.fill(hn::Zero(tag));
  for (const WeightedRow& term : rows) {
    for (int index = 0; index < vectors; ++index) {
      sums[index] =
          hn::MulAdd(splat(term.weight), load(term.row + at + index * lanes, left), sums[index]);
    }
  }
  for (int index = 0; index < vectors; ++index) {
    store(sums[index], output + at + index * lanes, left);
  }
}

void blend_rows(std::span<const WeightedRow> rows, int64_t count, float* output) {
  int64_t at = 0;
  for (; at + 8 * lanes <= count; at += 8 * lanes) {
    blend_part<8>(rows, at, lanes, output);
  }
  for (; at < count; at += lanes) {
    blend_part<1>(rows, at, count - at, output);
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(softmax_row);
HWY_EXPORT(normalize_row);
HWY_EXPORT(blend_rows);

float softmax_row(const float* input, int64_t count, float* output, const Scaling& scaling) {
  return HWY_DYNAMIC_DISPATCH(softmax_row)(input, count, output, scaling);
}

RowStatistics normalize_row(const float* input, int64_t count, const float* scale,
                            const float* bias, float epsilon, float* output) {
  return HWY_DYNAMIC_DISPATCH(normalize_row)(input, count, scale, bias, epsilon, output);
}

void blend_rows(std::span<const WeightedRow> rows, int64_t count, float* output) {
  HWY_DYNAMIC_DISPATCH(blend_rows)(rows, count, output);
}

}  // namespace tare::internal
#endif
