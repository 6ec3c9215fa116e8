#include "ops/cpu/folds.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/folds.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

using WideTag = hn::ScalableTag<double>;
using Wide = hn::Vec<WideTag>;
constexpr WideTag wide_tag;
constexpr auto wide_lanes = static_cast<int64_t>(hn::MaxLanes(wide_tag));

HWY_INLINE Wide load_wide(const float* source) {
  return hn::PromoteTo(wide_tag, hn::LoadU(hn::Rebind<float, WideTag>(), source));
}

template <Fold fold>
constexpr bool is_a_sum = fold != Fold::largest && fold != Fold::smallest;

template <Fold fold>
HWY_INLINE Wide take_in(Wide total, Wide x) {
  if constexpr (fold == Fold::sum_of_squares) {
    return hn::MulAdd(x, x, total);  // The square of a float is exact, so FMA changes nothing.
  } else if constexpr (is_a_sum<fold>) {
    return hn::Add(total, fold == Fold::sum ? x : hn::Abs(x));
  } else {
    return fold == Fold::largest ? larger(total, x) : smaller(total, x);
  }
}

template <Fold fold>
HWY_INLINE double take_in(double total, double x) {
  return hn::GetLane(take_in<fold>(hn::Set(wide_tag, total), hn::Set(wide_tag, x)));
}

template <Fold fold>
double sum_row(const float* row, int64_t count, double total) {
  // Several at once, since each addition waits for the one before it.
  Several<Wide, 4> sums{hn::Zero(wide_tag), hn::Zero(wide_tag), hn::Zero(wide_tag),
                        hn::Zero(wide_tag)};
  int64_t at = 0;
  for (; at + 4 * wide_lanes <= count; at += 4 * wide_lanes) {
    for (int index = 0; index < 4; ++index) {
      sums[index] = take_in<fold>(sums[index], load_wide(row + at + index * wide_lanes));
    }
  }
  Wide sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for (; at + wide_lanes <= count; at += wide_lanes) {
    sum = take_in<fold>(sum, load_wide(row + at));
  }
  for (; at < count; ++at) {
    total = take_in<fold>(total, row[at]);
  }
  return total + hn::GetLane(hn::SumOfLanes(wide_tag, sum));
}

template <Fold fold>
HWY_FLATTEN double extreme_of_row(const float* row, int64_t count, double total) {
  constexpr bool is_largest = fold == Fold::largest;
  Vector best = splat(static_cast<float>(total));
  Mask has_nan = hn::IsNaN(best);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector x = first_lanes(load(row + at, left), left, best);
    best = is_largest ? hn::Max(best, x) : hn::Min(best, x);
    has_nan = hn::Or(has_nan, hn::IsNaN(x));
  });
  best = is_largest ? hn::MaxOfLanes(tag, best) : hn::MinOfLanes(tag, best);
  return hn::AllFalse(tag, has_nan) ? hn::GetLane(best) : NAN;
}

template <Fold fold>
void fold_columns_by(const float* first, int64_t rows, int64_t row_stride, int64_t columns,
                     double* totals) {
  // A few rows at a time, so that memory is read nearly in order and the totals seldom stored.
  constexpr int64_t together = 8;
  for (int64_t begin = 0; begin < rows; begin += together) {
    const int64_t end = std::min(begin + together, rows);
    int64_t at = 0;
    for (; at + wide_lanes <= columns; at += wide_lanes) {
      Wide total = hn::LoadU(wide_tag, totals + at);
      for (int64_t row = begin; row < end; ++row) {
        total = take_in<fold>(total, load_wide(first + row * row_stride + at));
      }
      hn::StoreU(total, wide_tag, totals + at);
    }
    for (; at < columns; ++at) {
      for (int64_t row = begin; row < end; ++row) {
        totals[at] = take_in<fold>(totals[at], first[row * row_stride + at]);
      }
    }
  }
}

double fold_row(Fold fold, const float* row, int64_t count, double total) {
  constexpr std::array loops{sum_row<Fold::sum>, sum_row<Fold::sum_of_magnitudes>,
                             sum_row<Fold::sum_of_squares>, extreme_of_row<Fold::largest>,
                             extreme_of_row<Fold::smallest>};
  return loops[static_cast<size_t>(fold)](row, count, total);
}

void fold_columns(Fold fold, const float* first, int64_t rows, int64_t row_stride, int64_t columns,
                  double* totals) {
  constexpr std::array loops{fold_columns_by<Fold::sum>, fold_columns_by<Fold::sum_of_magnitudes>,
                             fold_columns_by<Fold::sum_of_squares>, fold_columns_by<Fold::largest>,
                             fold_columns_by<Fold::smallest>};
  loops[static_cast<size_t>(fold)](first, rows, row_stride, columns, totals);
}

/// `vectors` of windows at once, of which the last has `left`.
template <bool averages, int vectors>
HWY_INLINE void fold_some_windows(const TapGrid& taps, float divisor, int64_t at, int64_t left,
                                  float* output) {
  Vectors<vectors> totals;
  for (int index = 0; index < vectors; ++index) {
    totals[index] = splat(averages ? 0 : -INFINITY);
  }
  for (int64_t row = 0; row < taps.rows; ++row) {
    for (int64_t column = 0; column < taps.columns; ++column) {
      const float* tap = taps.first + row * taps.row_step + column * taps.column_step + at;
      for (int index = 0; index < vectors; ++index) {
        const Vector x = load(tap + index * lanes, left);
        totals[index] = averages ? hn::Add(totals[index], x) : larger(totals[index], x);
      }
    }
  }
  for (int index = 0; index < vectors; ++index) {
    store(averages ? hn::Div(totals[index], splat(divisor)) : totals[index],
          output + at + index * lanes, left);
  }
}

template <bool averages>
HWY_INLINE void fold_windows(const TapGrid& taps, float divisor, int64_t count, float* output) {
  int64_t at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    fold_some_windows<averages, 4>(taps, divisor, at, lanes, output);
  }
  for (; at < count; at += lanes) {
    fold_some_windows<averages, 1>(taps, divisor, at, count - at, output);
  }
}

void largest_in_windows(const TapGrid& taps, int64_t count, float* output) {
  fold_windows<false>(taps, 1, count, output);
}

void mean_in_windows(const TapGrid& taps, float divisor, int64_t count, float* output) {
  fold_windows<true>(taps, divisor, count, output);
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(fold_row);
HWY_EXPORT(fold_columns);
HWY_EXPORT(largest_in_windows);
HWY_EXPORT(mean_in_windows);

double fold_row(Fold fold, const float* row, int64_t count, double total) {
  return HWY_DYNAMIC_DISPATCH(fold_row)(fold, row, count, total);
}

void fold_columns(Fold fold, const float* first, int64_t rows, int64_t row_stride, int64_t columns,
                  double* totals) {
  HWY_DYNAMIC_DISPATCH(fold_columns)(fold, first, rows, row_stride, columns, totals);
}

void largest_in_windows(const TapGrid& taps, int64_t count, float* output) {
  HWY_DYNAMIC_DISPATCH(largest_in_windows)(taps, count, output);
}

void mean_in_windows(const TapGrid& taps, float divisor, int64_t count, float* output) {
  HWY_DYNAMIC_DISPATCH(mean_in_windows)(taps, divisor, count, output);
}

}  // namespace tare::internal
#endif
