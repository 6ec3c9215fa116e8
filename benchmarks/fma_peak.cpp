#include "benchmarks/fma_peak.h"

#include <benchmark/benchmark.h>

#include <chrono>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/fma_peak.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

double time_multiply_adds() {
  constexpr int chains = 12;
  constexpr int steps = 1'000'000;
  float seed = 0.5F;
  benchmark::DoNotOptimize(seed);
  Vectors<chains> sums;
  for (int chain = 0; chain < chains; ++chain) {
    sums[chain] = splat(seed * static_cast<float>(chain));
  }
  const Vector factor = splat(seed);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums.elements) {
      sum = hn::MulAdd(sum, factor, factor);
    }
  }
  for (const Vector& sum : sums.elements) {
    benchmark::DoNotOptimize(hn::GetLane(sum));
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return 2.0 * lanes * chains * steps / time.count();
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(time_multiply_adds);

double measure_fma_peak() {
  double best = 0;
  for (int attempt = 0; attempt < 10; ++attempt) {
    best = std::max(best, HWY_DYNAMIC_DISPATCH(time_multiply_adds)());
  }
  return best;
}

}  // namespace tare::internal
#endif
