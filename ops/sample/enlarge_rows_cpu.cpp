#include "ops/sample/enlarge_rows_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sample/enlarge_rows_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

constexpr int64_t most_taps = 4;

/// The least and the greatest offset of some positions' taps.
std::pair<int64_t, int64_t> reach_of(const ResizePassJob& job, int64_t first, int64_t count) {
  std::pair<int64_t, int64_t> reach(job.pass.axis.input, 0);
  for (const ResizeTap& tap : std::span(job.taps + first * job.pass.taps, count * job.pass.taps)) {
    if (tap.offset < 0) {
      return {0, lanes};  // It extrapolates, and its other taps are not set.
    }
    reach = {std::min(reach.first, tap.offset), std::max(reach.second, tap.offset)};
  }
  return reach;
}

void enlarge_columns(const ResizePassJob& job, int64_t first, int64_t begin, int64_t end) {
  const auto [axis, outer, inner, squeeze, taps] = job.pass;
  const int64_t count = std::min(lanes, axis.output - first);
  const int64_t start = reach_of(job, first, count).first;
  std::array<int32_t, most_taps * lanes> places{};
  std::array<float, most_taps * lanes> weights{};
  for (int64_t lane = 0; lane < count; ++lane) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const ResizeTap& own = job.taps[(first + lane) * taps + tap];
      places[tap * lanes + lane] = static_cast<int32_t>(own.offset - start);
      weights[tap * lanes + lane] = static_cast<float>(own.weight);
    }
  }
  for (int64_t line = begin; line < end; ++line) {
    const Vector window =
        load(static_cast<const float*>(job.input) + line * axis.input + start, axis.input - start);
    Vector sum = hn::Zero(tag);
    for (int64_t at = 0; at < taps * lanes; at += lanes) {
      sum = hn::MulAdd(load(&weights[at]),
                       hn::TableLookupLanes(window, hn::SetTableIndices(tag, &places[at])), sum);
    }
    store(sum, static_cast<float*>(job.output) + line * axis.output + first, count);
  }
}

bool try_to_enlarge_rows(const ResizePassJob& job, int64_t begin, int64_t end) {
  const int64_t width = job.pass.axis.output;
  for (int64_t first = 0; first < width; first += lanes) {
    const auto [least, greatest] = reach_of(job, first, std::min(lanes, width - first));
    if (job.pass.taps > most_taps || greatest - least >= lanes) {
      return false;
    }
  }
  // Enough lines to pay for laying out the taps, and few enough to stay in cache.
  constexpr int64_t together = 64;
  for (int64_t line = begin; line < end; line += together) {
    for (int64_t first = 0; first < width; first += lanes) {
      enlarge_columns(job, first, line, std::min(line + together, end));
    }
  }
  return true;
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(try_to_enlarge_rows);

bool try_to_enlarge_rows(const ResizePassJob& job, int64_t begin, int64_t end) {
  return HWY_DYNAMIC_DISPATCH(try_to_enlarge_rows)(job, begin, end);
}

}  // namespace tare::internal
#endif
