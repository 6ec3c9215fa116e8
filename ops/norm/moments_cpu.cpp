#include "ops/norm/moments_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/norm/moments_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void find_row_moments(const float* row, int64_t count, float& mean, float& squares) {
  // Distances from the first value are summed, so that a large mean costs no precision.
  const auto sum_of = [&](float centre, const auto& term) HWY_ATTR {
    Vectors<2> sums{hn::Zero(tag), hn::Zero(tag)};
    for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
      const Vector distance = hn::Sub(load(row + at, left), splat(centre));
      sums = {sums[1], hn::Add(sums[0], term(first_lanes(distance, left, hn::Zero(tag))))};
    });
    return total(hn::Add(sums[0], sums[1]));
  };
  mean = row[0] + sum_of(row[0], [](Vector x) HWY_ATTR { return x; }) / static_cast<float>(count);
  squares = sum_of(mean, [](Vector x) HWY_ATTR { return hn::Mul(x, x); });
}

HWY_FLATTEN void find_column_moments(const float* first, int64_t rows, int64_t columns,
                                     float* means, float* squares) {
  const Vector share = splat(1.0F / static_cast<float>(rows));
  for_each_part(columns, [&](int64_t at, int64_t left) HWY_ATTR {
    const auto sum_of = [&](Vector centre, const auto& term) HWY_ATTR {
      Vectors<2> sums{hn::Zero(tag), hn::Zero(tag)};
      for (int64_t row = 0; row < rows; ++row) {
        const Vector distance = hn::Sub(load(first + row * columns + at, left), centre);
        sums = {sums[1], hn::Add(sums[0], term(distance))};
      }
      return hn::Add(sums[0], sums[1]);
    };
    const Vector origin = load(first + at, left);
    const Vector mean =
        hn::MulAdd(sum_of(origin, [](Vector x) HWY_ATTR { return x; }), share, origin);
    store(mean, means + at, left);
    store(sum_of(mean, [](Vector x) HWY_ATTR { return hn::Mul(x, x); }), squares + at, left);
  });
}

HWY_FLATTEN void standardise_row(const float* input, int64_t count, const Standardisation& by,
                                 float* output) {
  const Vector mean = splat(*by.means);
  const Vector factor = splat(*by.factors);
  const Vector shift = splat(*by.shifts);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    store(hn::MulAdd(hn::Sub(load(input + at, left), mean), factor, shift), output + at, left);
  });
}

HWY_FLATTEN void standardise_columns(const float* input, int64_t rows, int64_t columns,
                                     const Standardisation& by, float* output) {
  const Standardisation parts = by;
  for (int64_t row = 0; row < rows; ++row, input += columns, output += columns) {
    for_each_part(columns, [&](int64_t at, int64_t left) HWY_ATTR {
      const Vector centred = hn::Sub(load(input + at, left), load(parts.means + at, left));
      store(hn::MulAdd(centred, load(parts.factors + at, left), load(parts.shifts + at, left)),
            output + at, left);
    });
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(find_row_moments);
HWY_EXPORT(find_column_moments);
HWY_EXPORT(standardise_row);
HWY_EXPORT(standardise_columns);

void find_row_moments(const float* row, int64_t count, float& mean, float& squares) {
  HWY_DYNAMIC_DISPATCH(find_row_moments)(row, count, mean, squares);
}

void find_column_moments(const float* first, int64_t rows, int64_t columns, float* means,
                         float* squares) {
  HWY_DYNAMIC_DISPATCH(find_column_moments)(first, rows, columns, means, squares);
}

void standardise_row(const float* input, int64_t count, const Standardisation& by, float* output) {
  HWY_DYNAMIC_DISPATCH(standardise_row)(input, count, by, output);
}

void standardise_columns(const float* input, int64_t rows, int64_t columns,
                         const Standardisation& by, float* output) {
  HWY_DYNAMIC_DISPATCH(standardise_columns)(input, rows, columns, by, output);
}

}  // namespace tare::internal
#endif
