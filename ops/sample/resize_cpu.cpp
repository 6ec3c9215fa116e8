// Resize on the CPU. Nearest copies in one pass; linear and cubic filter one axis at a time.
#include <algorithm>
#include <vector>

#include "ops/cpu/remap.h"
#include "ops/sample/resize_filter.h"

namespace tare::internal {
namespace {

class NearestResize final : public SimpleKernel {
 public:
  explicit NearestResize(const Node& node) : attributes_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return remap_scratch_bytes(shapes);
  }

  void run(KernelContext& context) const override {
    const ResizeAxes axes = attributes_.axes_of(context.inputs());
    AllTypes::visit(context.input(0).type(), [&]<typename T>() {
      const T filler = convert<T>(attributes_.extrapolation_value);
      remap(
          context,
          [&](int axis, int64_t position) {
            return attributes_.nearest_source_of(axes[axis], position);
          },
          &filler);
    });
  }

 private:
  ResizeAttributes attributes_;
};

class FilteredResize final : public SimpleKernel {
 public:
  explicit FilteredResize(const Node& node) : filter_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return filter_.scratch_bytes(shapes.inputs());
  }

  void run(KernelContext& context) const override {
    const std::vector<ResizePass> passes = filter_.passes_of(context.inputs());
    Tensor& output = context.output(0);
    if (passes.empty()) {
      copy_bytes(context.input(0).data(), output.byte_count(), output.data());
    }
    FloatTypes::visit(output.type(), [&]<typename T>() {
      const T* source = elements<T>(context.input(0));
      for (const ResizePass& pass : passes) {
        auto* taps = context.scratch<ResizeTap>(pass.axis.output * pass.taps);
        filter_.find_taps(pass, taps);
        T* result =
            &pass == &passes.back() ? elements<T>(output) : context.scratch<T>(pass.output_size());
        context.threads().for_ranges(
            pass.outer * pass.axis.output, pass.inner * pass.taps,
            [&](int64_t begin, int64_t end) { filter(pass, taps, source, result, begin, end); });
        source = result;
      }
    });
  }

 private:
  template <typename T>
  void filter(const ResizePass& pass, const ResizeTap* all_taps, const T* input, T* output,
              int64_t begin, int64_t end) const {
    const int64_t inner = pass.inner;
    int64_t position = begin % pass.axis.output;
    const T* line = input + begin / pass.axis.output * pass.axis.input * inner;
    for (T* out = output + begin * inner; out != output + end * inner; out += inner) {
      const std::span taps(all_taps + position * pass.taps, pass.taps);
      if (taps[0].offset < 0) {
        std::fill_n(out, inner, filter_.extrapolation_value());
      } else if (inner == 1) {
        T sum = 0;
        for (const ResizeTap& tap : taps) {
          sum += static_cast<T>(tap.weight) * line[tap.offset];
        }
        *out = sum;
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

  ResizeFilter filter_;
};

TARE_KERNEL(Resize, cpu, NearestResize)
    .named("nearest", 0)
    .unless(unless_nearest)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Resize, cpu, FilteredResize)
    .named("filtered", 0)
    .types(FloatTypes::values)
    .unless(unless_filtered)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
