// MaxPool and AveragePool on the CPU. Both layouts are planes of pixels, each with `inner` values
// side by side: one if row-major, and all the channels if channels-last.
#include <limits>

#include "ops/elementwise/expression.h"
#include "ops/nn/window.h"

namespace tare::internal {
namespace {

/// One position of the window.
struct Place {
  const Window& window;
  int64_t plane;
  int64_t z;
  int64_t y;
  int64_t x;

  /// Visits the input pixels under the window, numbered across all the planes.
  template <typename Visit>
  void for_each_pixel(const Visit& visit) const {
    const auto& [depth, height, width, rank] = window;
    const WindowAxis::Taps slices = depth.taps_inside(z);
    const WindowAxis::Taps rows = height.taps_inside(y);
    const WindowAxis::Taps columns = width.taps_inside(x);
    for (int64_t i = slices.begin; i < slices.end; ++i) {
      for (int64_t j = rows.begin; j < rows.end; ++j) {
        const int64_t row =
            (plane * depth.input + depth.position(z, i)) * height.input + height.position(y, j);
        for (int64_t k = columns.begin; k < columns.end; ++k) {
          visit(row * width.input + width.position(x, k));
        }
      }
    }
  }

  /// A window that overhangs even the padding never counts that part.
  int64_t tap_count(bool with_padding) const {
    const auto along = [&](const WindowAxis& axis, int64_t place) {
      const WindowAxis::Taps taps =
          with_padding ? axis.taps_between(place, -axis.pad_before, axis.input + axis.pad_after)
                       : axis.taps_inside(place);
      return taps.end - taps.begin;
    };
    return along(window.depth, z) * along(window.height, y) * along(window.width, x);
  }
};

int64_t inner_size(const Tensor& tensor) {
  return tensor.layout() == Layout::channels_last ? tensor.shape()[1] : 1;
}

/// Calls `pool(place, pixel)` for each pixel of the output.
template <typename Pool>
void for_each_place(const Window& window, KernelContext& context, const Pool& pool) {
  const int64_t width = window.width.output;
  const int64_t row_size = width * inner_size(context.output(0));
  const int64_t cost = row_size * std::min<int64_t>(window.tap_count(), 1024);
  context.threads().for_ranges(
      context.output(0).element_count() / row_size, cost, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t slice = row / window.height.output;
          Place place{window, slice / window.depth.output, slice % window.depth.output,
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

  void run(KernelContext& context) const override {
    const Window window = attributes_.over(context.input(0).shape());
    const int64_t inner = inner_size(context.input(0));
    Types::visit(context.input(0).type(), [&]<typename T>() {
      const T* input = elements<T>(context.input(0));
      T* output = elements<T>(context.output(0));
      for_each_place(window, context, [=](const Place& place, int64_t pixel) {
        T* out = output + pixel * inner;
        std::fill_n(out, inner, convert<T>(-std::numeric_limits<float>::infinity()));
        place.for_each_pixel([&](int64_t source) {
          std::transform(out, out + inner, input + source * inner, out,
                         [](T a, T b) { return larger(a, b); });
        });
      });
      if (context.has_output(1)) {
        find_indices<T>(window, context);
      }
    });
  }

 private:
  template <typename T>
  void find_indices(const Window& window, KernelContext& context) const {
    const int64_t inner = inner_size(context.input(0));
    for_each_place(window, context, [&](const Place& place, int64_t pixel) {
      for (int64_t channel = 0; channel < inner; ++channel) {
        const T best = elements<T>(context.output(0))[pixel * inner + channel];
        int64_t index = -1;
        place.for_each_pixel([&](int64_t source) {
          const T value = elements<T>(context.input(0))[source * inner + channel];
          if (index < 0 && (value == best || is_nan(value))) {
            index = (place.plane * inner + channel) * window.input_size() +
                    in_storage_order(window, source % window.input_size());
          }
        });
        elements<int64_t>(context.output(1))[pixel * inner + channel] = index;
      }
    });
  }

  int64_t in_storage_order(const Window& window, int64_t position) const {
    const int64_t x = position % window.width.input;
    const int64_t y = position / window.width.input % window.height.input;
    const int64_t z = position / window.width.input / window.height.input;
    return column_major_ ? (x * window.height.input + y) * window.depth.input + z : position;
  }

  WindowAttributes attributes_;
  bool column_major_;
};

class AveragePoolCpu final : public Kernel {
 public:
  explicit AveragePoolCpu(const Node& node)
      : attributes_(node), counts_padding_(node.flag("count_include_pad")) {}

  void run(KernelContext& context) const override {
    const Window window = attributes_.over(context.input(0).shape());
    const int64_t inner = inner_size(context.input(0));
    FloatTypes::visit(context.input(0).type(), [&]<typename T>() {
      const T* input = elements<T>(context.input(0));
      for_each_place(window, context, [&](const Place& place, int64_t pixel) {
        T* out = elements<T>(context.output(0)) + pixel * inner;
        std::fill_n(out, inner, T{0});
        place.for_each_pixel([&](int64_t source) {
          std::transform(out, out + inner, input + source * inner, out, std::plus());
        });
        const auto count = static_cast<T>(place.tap_count(counts_padding_));
        std::transform(out, out + inner, out, [count](T sum) { return sum / count; });
      });
    });
  }

 private:
  WindowAttributes attributes_;
  bool counts_padding_;
};

TARE_KERNEL(MaxPool, cpu, MaxPoolCpu)
    .types(MaxPoolCpu::Types::values)
    .layouts(Reads::any, Writes::like_input);
TARE_KERNEL(AveragePool, cpu, AveragePoolCpu)
    .types(FloatTypes::values)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal
