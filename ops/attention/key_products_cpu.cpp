#include "ops/attention/key_products_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/attention/key_products_cpu.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

using attention::Rows;

/// So many rows are in hand at once, and go through all the queries while they are in cache.
constexpr int64_t rows_at_once = 4;

/// The hardware does not follow rows that lie far apart.
HWY_INLINE void fetch_ahead(Rows<const float> rows, int64_t first, int64_t depth) {
  constexpr int64_t lead = 16;
  constexpr int64_t floats_in_a_line = 16;
  for (int64_t row = first + lead; row < std::min(first + lead + rows_at_once, rows.count); ++row) {
    for (int64_t at = 0; at < depth; at += floats_in_a_line) {
      hwy::Prefetch(rows[row] + at);
    }
  }
}

template <int64_t count>
HWY_INLINE void score_some(Rows<const float> asking, Rows<const float> answering, int64_t first,
                           int64_t depth, Rows<float> scores) {
  for (int64_t query = 0; query < asking.count; ++query) {
    Vectors<count> sums;
    for (int64_t key = 0; key < count; ++key) {
      sums[key] = hn::Zero(tag);
    }
    for_each_part(depth, [&](int64_t at, int64_t left) HWY_ATTR {
      const Vector part = load(asking[query] + at, left);
      for (int64_t key = 0; key < count; ++key) {
        sums[key] = hn::MulAdd(part, load(answering[first + key] + at, left), sums[key]);
      }
    });
    for (int64_t key = 0; key < count; ++key) {
      scores[query][first + key] = total(sums[key]);
    }
  }
}

template <int64_t count>
HWY_INLINE void mix_some(Rows<const float> weights, Rows<const float> mixed, int64_t first,
                         int64_t depth, Rows<float> sums) {
  for (int64_t query = 0; query < weights.count; ++query) {
    Vectors<count> factors;
    for (int64_t key = 0; key < count; ++key) {
      factors[key] = splat(weights[query][first + key]);
    }
    for_each_part(depth, [&](int64_t at, int64_t left) HWY_ATTR {
      Vector sum = load(sums[query] + at, left);
      for (int64_t key = 0; key < count; ++key) {
        sum = hn::MulAdd(factors[key], load(mixed[first + key] + at, left), sum);
      }
      store(sum, sums[query] + at, left);
    });
  }
}

HWY_FLATTEN void score_keys(Rows<const float> asking, Rows<const float> answering, int64_t depth,
                            Rows<float> scores) {
  int64_t key = 0;
  for (; key + rows_at_once <= answering.count; key += rows_at_once) {
    fetch_ahead(answering, key, depth);
    score_some<rows_at_once>(asking, answering, key, depth, scores);
  }
  for (; key < answering.count; ++key) {
    score_some<1>(asking, answering, key, depth, scores);
  }
}

HWY_FLATTEN void mix_values(Rows<const float> weights, Rows<const float> mixed, int64_t depth,
                            Rows<float> sums) {
  for (int64_t query = 0; query < sums.count; ++query) {
    std::fill_n(sums[query], depth, 0.0F);
  }
  int64_t key = 0;
  for (; key + rows_at_once <= mixed.count; key += rows_at_once) {
    fetch_ahead(mixed, key, depth);
    mix_some<rows_at_once>(weights, mixed, key, depth, sums);
  }
  for (; key < mixed.count; ++key) {
    mix_some<1>(weights, mixed, key, depth, sums);
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(score_keys);
HWY_EXPORT(mix_values);

void attention::score_keys(Rows<const float> asking, Rows<const float> answering, int64_t depth,
                           Rows<float> scores) {
  HWY_DYNAMIC_DISPATCH(score_keys)(asking, answering, depth, scores);
}

void attention::mix_values(Rows<const float> weights, Rows<const float> mixed, int64_t depth,
                           Rows<float> sums) {
  HWY_DYNAMIC_DISPATCH(mix_values)(weights, mixed, depth, sums);
}

}  // namespace tare::internal
#endif
