// Resize on the CPU.
#include <algorithm>

#include "ops/cpu/on_cpu.h"
#include "ops/cpu/vector_math.h"
#include "ops/sample/enlarge_rows_cpu.h"

namespace tare::internal {
namespace {

constexpr int64_t most_simd_taps = 64;

/// Does the positions [begin, end), which are numbered across all the lines.
template <typename T, bool simd = false>
void filter_positions(const ResizePassJob& job, int64_t begin, int64_t end) {
  const ResizePass& pass = job.pass;
  const int64_t inner = pass.inner;
  int64_t position = begin % pass.axis.output;
  const T* line =
      static_cast<const T*>(job.input) + begin / pass.axis.output * pass.axis.input * inner;
  T* const output = static_cast<T*>(job.output);
  for (T* out = output + begin * inner; out != output + end * inner; out += inner) {
    const std::span taps(job.taps + position * pass.taps, pass.taps);
    if (taps[0].offset < 0) {
      std::fill_n(out, inner, job.extrapolation_value);
    } else if (inner == 1) {
      T sum = 0;
      for (const ResizeTap& tap : taps) {
        sum += static_cast<T>(tap.weight) * line[tap.offset];
      }
      *out = sum;
    } else if constexpr (simd) {
      std::array<WeightedRow, most_simd_taps> rows;
      std::ranges::transform(taps, rows.begin(), [&](const ResizeTap& tap) {
        return WeightedRow{line + tap.offset, static_cast<float>(tap.weight)};
      });
      blend_rows(std::span(rows).first(pass.taps), inner, out);
    } else {
      std::fill_n(out, inner, T{0});
      for (const ResizeTap& tap : taps) {
        std::transform(
            out, out + inner, line + tap.offset, out,
            [weight = static_cast<T>(tap.weight)](T sum, T x) { return sum + weight * x; });
      }
    }
    if (++position == pass.axis.output) {
      position = 0;
      line += pass.axis.input * inner;
    }
  }
}

template <bool simd>
void filter_on_cpu(KernelContext& context, const ResizePassJob& job) {
  const int64_t width = job.pass.axis.output;
  if (simd && job.pass.inner == 1) {
    context.threads().for_ranges(job.pass.outer, width * job.pass.taps,
                                 [&](int64_t begin, int64_t end) {
                                   if (!try_to_enlarge_rows(job, begin, end)) {
                                     filter_positions<float>(job, begin * width, end * width);
                                   }
                                 });
    return;
  }
  auto* loop = &filter_positions<float, true>;
  if (!simd || job.pass.taps > most_simd_taps) {
    FloatTypes::visit(context.output(0).type(), [&]<typename T>() { loop = filter_positions<T>; });
  }
  context.threads().for_ranges(job.pass.outer * width, job.pass.inner * job.pass.taps,
                               [&](int64_t begin, int64_t end) { loop(job, begin, end); });
}

TARE_KERNEL(Resize, cpu, NearestResize<OnCpu>)
    .named("nearest", 0)
    .unless(unless_nearest)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Resize, cpu, FilteredResize<OnCpu, filter_on_cpu<true>>)
    .refines(plain_engine, "filtered")
    .types(Float32Type::values)
    .unless(unless_filtered)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Resize, cpu, FilteredResize<OnCpu, filter_on_cpu<false>>)
    .types(FloatTypes::values)
    .unless(unless_filtered)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
