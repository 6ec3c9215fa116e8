// The pools on the CPU.
#include <limits>

#include "ops/elementwise/expression.h"
#include "ops/pool/pool.h"

namespace tare::internal {
namespace {

/// Calls `pool(place, pixel)` for each pixel of the output.
template <typename Pool>
void for_each_place(const Window& window, KernelContext& context, const Pool& pool) {
  const int64_t width = window.width.output;
  const int64_t row_size = width * values_in_a_pixel(context.output(0));
  const int64_t cost = row_size * std::min<int64_t>(window.tap_count(), 1024);
  context.threads().for_ranges(
      context.output(0).element_count() / row_size, cost, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t slice = row / window.height.output;
          PoolPlace place{window, slice / window.depth.output, slice % window.depth.output,
                          row % window.height.output, 0};
          for (; place.x < width; ++place.x) {
            pool(place, row * width + place.x);
          }
        }
      });
}

class MaxPoolCpu final : public Kernel {
 public:
  using Types = FloatTypes::With<int8_t, uint8_t>;

  explicit MaxPoolCpu(const Node& node)
      : attributes_(node), column_major_(node.flag("storage_order")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, window = attributes_.over(shapes.input(0).shape())](KernelContext& context) {
      run(window, context);
    }};
  }

 private:
  void run(const Window& window, KernelContext& context) const {
    const int64_t inner = values_in_a_pixel(context.input(0));
    Types::visit(context.input(0).type(), [&]<typename T>() {
      const T* input = elements<T>(context.input(0));
      T* output = elements<T>(context.output(0));
      for_each_place(window, context, [=](const PoolPlace& place, int64_t pixel) {
        T* out = output + pixel * inner;
        std::fill_n(out, inner, convert<T>(-std::numeric_limits<float>::infinity()));
        place.for_each_pixel([&](int64_t source) {
          std::transform(out, out + inner, input + source * inner, out,
                         [](T a, T b) { return larger(a, b); });
        });
      });
      if (context.has_output(1)) {
        this->find_indices<T>(window, context);
      }
    });
  }

  template <typename T>
  void find_indices(const Window& window, KernelContext& context) const {
    const int64_t inner = values_in_a_pixel(context.input(0));
    for_each_place(window, context, [&](const PoolPlace& place, int64_t pixel) {
      for (int64_t channel = 0; channel < inner; ++channel) {
        const T best = elements<T>(context.output(0))[pixel * inner + channel];
        int64_t index = -1;
        place.for_each_pixel([&](int64_t source) {
          const T value = elements<T>(context.input(0))[source * inner + channel];
          if (index < 0 && (value == best || is_nan(value))) {
            index = place.index_of(source, inner, channel, column_major_);
          }
        });
        elements<int64_t>(context.output(1))[pixel * inner + channel] = index;
      }
    });
  }

  WindowAttributes attributes_;
  bool column_major_;
};

class AveragePoolCpu final : public Kernel {
 public:
  explicit AveragePoolCpu(const Node& node) : attributes_(node), divisor_(pool_divisor(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, window = attributes_.over(shapes.input(0).shape())](KernelContext& context) {
      run(window, context);
    }};
  }

 private:
  void run(const Window& window, KernelContext& context) const {
    const int64_t inner = values_in_a_pixel(context.input(0));
    FloatTypes::visit(context.input(0).type(), [&]<typename T>() {
      const T* input = elements<T>(context.input(0));
      for_each_place(window, context, [&](const PoolPlace& place, int64_t pixel) {
        T* out = elements<T>(context.output(0)) + pixel * inner;
        std::fill_n(out, inner, T{0});
        place.for_each_pixel([&](int64_t source) {
          std::transform(out, out + inner, input + source * inner, out, std::plus());
        });
        const auto count = static_cast<T>(place.count(divisor_));
        std::transform(out, out + inner, out, [count](T sum) { return sum / count; });
      });
    });
  }

  WindowAttributes attributes_;
  PoolDivisor divisor_;
};

TARE_KERNEL(MaxPool, cpu, MaxPoolCpu)
    .types(MaxPoolCpu::Types::values)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(AveragePool, cpu, AveragePoolCpu)
    .types(FloatTypes::values)
    .layouts(Reads::any, Writes::like_input);
TARE_ENGINE = EngineBuilder("tare.SumPool", DeviceKind::cpu, create_kernel<AveragePoolCpu>)
                  .types(FloatTypes::values)
                  .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
