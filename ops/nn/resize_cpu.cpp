// Resize on the CPU. Nearest copies in one pass; linear and cubic filter one axis at a time.
#include <algorithm>
#include <cmath>
#include <vector>

#include "core/op/engine.h"
#include "core/tensor/axes.h"
#include "ops/cpu/remap.h"
#include "ops/nn/resize.h"

namespace tare::internal {
namespace {

using Mode = ResizeAttributes::Mode;

class NearestResize final : public Kernel {
 public:
  explicit NearestResize(const Node& node) : attributes_(node) {}

  uint64_t scratch_bytes(const KernelContext& context) const override {
    return remap_scratch_bytes(context);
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

struct Tap {
  /// In elements from the start of the axis. In a position's first tap, -1 means "extrapolate".
  int64_t offset;
  double weight;
};

/// The filtering of one axis: [outer, axis.input, inner] to [outer, axis.output, inner].
struct Pass {
  ResizeAxis axis;
  int64_t outer;
  int64_t inner;
  /// Below 1 when antialiasing widens the filter.
  double squeeze;
  int64_t taps;

  int64_t output_size() const {
    return checked_multiply(checked_multiply(outer, axis.output), inner);
  }
};

class FilteredResize final : public Kernel {
 public:
  explicit FilteredResize(const Node& node) : attributes_(node) {}

  uint64_t scratch_bytes(const KernelContext& context) const override {
    const std::vector<Pass> passes = passes_of(context);
    const auto element_bytes = static_cast<int64_t>(size_of(context.input(0).type()));
    uint64_t bytes = 0;
    for (const Pass& pass : passes) {
      bytes = checked_add(bytes, scratch_for<Tap>(checked_multiply(pass.axis.output, pass.taps)));
      if (&pass != &passes.back()) {
        bytes = checked_add(bytes,
                            scratch_for<char>(checked_multiply(pass.output_size(), element_bytes)));
      }
    }
    return bytes;
  }

  void run(KernelContext& context) const override {
    const std::vector<Pass> passes = passes_of(context);
    Tensor& output = context.output(0);
    if (passes.empty()) {
      copy_bytes(context.input(0).data(), output.byte_count(), output.data());
    }
    FloatTypes::visit(output.type(), [&]<typename T>() {
      const T* source = elements<T>(context.input(0));
      for (const Pass& pass : passes) {
        auto* taps = context.scratch<Tap>(pass.axis.output * pass.taps);
        for (int64_t position = 0; position < pass.axis.output; ++position) {
          find_taps(pass, position, std::span(taps + position * pass.taps, pass.taps));
        }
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
  /// Innermost first, because that pass is the slowest and upsampling has least data at the start.
  std::vector<Pass> passes_of(const KernelContext& context) const {
    const Tensor& input = context.input(0);
    const ResizeAxes axes = attributes_.axes_of(context.inputs());
    std::vector<Pass> passes;
    int64_t outer = input.element_count();
    int64_t inner = 1;
    for (int place = input.shape().rank() - 1; place >= 0; --place) {
      const ResizeAxis& axis = axes[axis_in_memory(input.layout(), place)];
      outer /= axis.input;
      if (!axis.is_unchanged()) {
        const double squeeze =
            attributes_.antialias ? std::min(axis.scaled / axis.unscaled, 1.0) : 1;
        const double reach = attributes_.mode == Mode::cubic ? 2 : 1;
        passes.push_back(
            {axis, outer, inner, squeeze, 2 * convert<int64_t>(std::ceil(reach / squeeze))});
      }
      inner *= axis.output;
    }
    return passes;
  }

  double weight_at(double distance) const {
    if (attributes_.mode == Mode::linear) {
      return std::max(1 - distance, 0.0);
    }
    const double a = attributes_.cubic_coefficient;
    if (distance <= 1) {
      return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    }
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  void find_taps(const Pass& pass, int64_t position, std::span<Tap> taps) const {
    const std::optional<double> centre = attributes_.source_of(pass.axis, position);
    if (!centre) {
      taps[0] = {-1, 0};
      return;
    }
    int64_t source = convert<int64_t>(std::floor(*centre)) - pass.taps / 2 + 1;
    double total = 0;
    for (Tap& tap : taps) {
      const int64_t inside = std::clamp<int64_t>(source, 0, pass.axis.input - 1);
      const double distance = std::abs(static_cast<double>(source) - *centre) * pass.squeeze;
      tap = {inside * pass.inner,
             attributes_.exclude_outside && inside != source ? 0 : weight_at(distance)};
      total += tap.weight;
      ++source;
    }
    for (Tap& tap : taps) {
      tap.weight /= total;
    }
  }

  template <typename T>
  void filter(const Pass& pass, const Tap* all_taps, const T* input, T* output, int64_t begin,
              int64_t end) const {
    const int64_t inner = pass.inner;
    int64_t position = begin % pass.axis.output;
    const T* line = input + begin / pass.axis.output * pass.axis.input * inner;
    for (T* out = output + begin * inner; out != output + end * inner; out += inner) {
      const std::span taps(all_taps + position * pass.taps, pass.taps);
      if (taps[0].offset < 0) {
        std::fill_n(out, inner, attributes_.extrapolation_value);
      } else if (inner == 1) {
        T sum = 0;
        for (const Tap& tap : taps) {
          sum += static_cast<T>(tap.weight) * line[tap.offset];
        }
        *out = sum;
      } else {
        std::fill_n(out, inner, T{0});
        for (const Tap& tap : taps) {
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

  ResizeAttributes attributes_;
};

template <bool nearest>
std::optional<std::string> unless_mode(const EngineRequest& request) {
  if ((ResizeAttributes(request.node).mode == Mode::nearest) == nearest) {
    return std::nullopt;
  }
  return nearest ? "takes only the nearest mode" : "takes only the linear and cubic modes";
}

TARE_KERNEL(Resize, cpu, NearestResize)
    .named("nearest", 0)
    .unless(unless_mode<true>)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(Resize, cpu, FilteredResize)
    .named("filtered", 0)
    .types(FloatTypes::values)
    .unless(unless_mode<false>)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
