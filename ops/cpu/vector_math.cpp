#include "ops/cpu/vector_math.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/vector_math.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

HWY_FLATTEN Exponentials exponentiate_row(const float* input, int64_t count, float* output,
                                          const Scaling& scaling) {
  const Vector scale = splat(scaling.scale);
  const float* const terms = scaling.terms;
  // They take turns, since each comparison waits for the one before it.
  Vectors<3> best{splat(-INFINITY), splat(-INFINITY), splat(-INFINITY)};
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    Vector score = hn::Mul(load(input + at, left), scale);
    score = terms != nullptr ? hn::Add(score, load(terms + at, left)) : score;
    store(score, output + at, left);
    best = {best[1], best[2], hn::Max(best[0], first_lanes(score, left, best[0]))};
  });
  const Vector largest = hn::MaxOfLanes(tag, hn::Max(hn::Max(best[0], best[1]), best[2]));
  const auto is_hidden = [](float score) { return score == -INFINITY; };
  if (is_hidden(hn::GetLane(largest)) && std::all_of(output, output + count, is_hidden)) {
    std::fill_n(output, count, NAN);
    return {NAN, true};
  }
  Vector sum = hn::Zero(tag);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector power = exp_of_negative(hn::Sub(load(output + at, left), largest));
    store(power, output + at, left);
    sum = hn::Add(sum, first_lanes(power, left, hn::Zero(tag)));
  });
  return {total(sum), false};
}

HWY_FLATTEN void scale_row(float factor, int64_t count, float* row) {
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    store(hn::Mul(load(row + at, left), splat(factor)), row + at, left);
  });
}

HWY_FLATTEN void log_softmax_row(const float* input, int64_t count, float* output) {
  Vector largest = splat(-INFINITY);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    largest = hn::Max(largest, first_lanes(load(input + at, left), left, largest));
  });
  largest = hn::MaxOfLanes(tag, largest);
  Vector sum = hn::Zero(tag);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector power = exp_of_negative(hn::Sub(load(input + at, left), largest));
    sum = hn::Add(sum, first_lanes(power, left, hn::Zero(tag)));
  });
  const Vector log_sum = splat(std::log(total(sum)));
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    store(hn::Sub(hn::Sub(load(input + at, left), largest), log_sum), output + at, left);
  });
}

HWY_FLATTEN void softmax_columns(const float* input, int64_t rows, int64_t stride, int64_t columns,
                                 bool takes_logarithm, float* output) {
  // Each pass goes along the rows, which are far apart, for a block of columns.
  constexpr int64_t block = 256;
  std::array<float, block> largest;
  std::array<float, block> sums;
  for (int64_t first = 0; first < columns; first += block) {
    const int64_t width = std::min(block, columns - first);
    const auto for_each_place = [&](const auto& visit) HWY_ATTR {
      for (int64_t start = first; start < first + rows * stride; start += stride) {
        for_each_part(width, [&](int64_t at, int64_t left) HWY_ATTR {
          visit(load(input + start + at, left), at, output + start + at, left);
        });
      }
    };
    largest.fill(-INFINITY);
    sums.fill(0);
    for_each_place([&](Vector x, int64_t at, float* /*out*/, int64_t /*left*/)
                       HWY_ATTR { store(hn::Max(load(&largest[at]), x), &largest[at]); });
    for_each_place([&](Vector x, int64_t at, float* out, int64_t left) HWY_ATTR {
      const Vector shifted = hn::Sub(x, load(&largest[at]));
      const Vector power = exp_of_negative(shifted);
      store(takes_logarithm ? shifted : power, out, left);
      store(hn::Add(load(&sums[at]), power), &sums[at]);
    });
    for (float& sum : std::span(sums).first(width)) {
      sum = takes_logarithm ? std::log(sum) : 1 / sum;
    }
    for_each_place([&](Vector /*x*/, int64_t at, float* out, int64_t left) HWY_ATTR {
      const Vector sum = load(&sums[at]);
      store(takes_logarithm ? hn::Sub(load(out, left), sum) : hn::Mul(load(out, left), sum), out,
            left);
    });
  }
}

HWY_FLATTEN RowStatistics normalize_row(const float* input, int64_t count, const float* scale,
                                        const float* bias, float epsilon, float* output) {
  Vector sum = hn::Zero(tag);
  for_each_part(count, [&](int64_t at, int64_t left)
                           HWY_ATTR { sum = hn::Add(sum, load(input + at, left)); });
  const float mean = total(sum) / static_cast<float>(count);
  Vector squares = hn::Zero(tag);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector centred =
        first_lanes(hn::Sub(load(input + at, left), splat(mean)), left, hn::Zero(tag));
    squares = hn::MulAdd(centred, centred, squares);
  });
  const float inverse = 1.0F / std::sqrt(total(squares) / static_cast<float>(count) + epsilon);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector normal = hn::Mul(hn::Sub(load(input + at, left), splat(mean)), splat(inverse));
    const Vector shift = bias != nullptr ? load(bias + at, left) : hn::Zero(tag);
    store(hn::MulAdd(normal, load(scale + at, left), shift), output + at, left);
  });
  return {mean, inverse};
}

template <int vectors>
HWY_INLINE void blend_part(std::span<const WeightedRow> rows, int64_t at, int64_t left,
                           float* output) {
  Vectors<vectors> sums;
  for (int index = 0; index < vectors; ++index) {
    sums[index] = hn::Zero(tag);
  }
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

HWY_EXPORT(exponentiate_row);
HWY_EXPORT(scale_row);
HWY_EXPORT(log_softmax_row);
HWY_EXPORT(softmax_columns);
HWY_EXPORT(normalize_row);
HWY_EXPORT(blend_rows);

Exponentials exponentiate_row(const float* input, int64_t count, float* output,
                              const Scaling& scaling) {
  return HWY_DYNAMIC_DISPATCH(exponentiate_row)(input, count, output, scaling);
}

void scale_row(float factor, int64_t count, float* row) {
  HWY_DYNAMIC_DISPATCH(scale_row)(factor, count, row);
}

void log_softmax_row(const float* input, int64_t count, float* output) {
  HWY_DYNAMIC_DISPATCH(log_softmax_row)(input, count, output);
}

void softmax_columns(const float* input, int64_t rows, int64_t stride, int64_t columns,
                     bool takes_logarithm, float* output) {
  HWY_DYNAMIC_DISPATCH(softmax_columns)(input, rows, stride, columns, takes_logarithm, output);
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
