// Conv and ConvTranspose as the specification's sums: the oracle for the tuned engines.
#include "core/op/engine.h"
#include "ops/conv/window.h"

namespace tare::internal {
namespace {

/// Along one axis, the input position that `tap` brings to `place` in the output, or -1.
template <bool transposed>
int64_t source_of(const WindowAxis& axis, int64_t place, int64_t tap) {
  const int64_t source =
      transposed ? axis.transposed_source(place, tap) : axis.position(place, tap);
  return source >= 0 && source < axis.input ? source : -1;
}

/// One input channel's share of the output at `place`.
template <bool transposed, typename T>
double window_sum(const Window& window, int64_t place, const T* input, const T* weights) {
  const auto& [depth, height, width, rank] = window;
  const int64_t x = place % width.output;
  const int64_t y = place / width.output % height.output;
  const int64_t z = place / width.output / height.output;
  double sum = 0;
  for (int64_t i = 0; i < depth.kernel; ++i) {
    const int64_t from_z = source_of<transposed>(depth, z, i);
    for (int64_t j = 0; j < height.kernel && from_z >= 0; ++j) {
      const int64_t from_y = source_of<transposed>(height, y, j);
      for (int64_t k = 0; k < width.kernel && from_y >= 0; ++k) {
        if (const int64_t from_x = source_of<transposed>(width, x, k); from_x >= 0) {
          sum +=
              static_cast<double>(input[(from_z * height.input + from_y) * width.input + from_x]) *
              weights[(i * height.kernel + j) * width.kernel + k];
        }
      }
    }
  }
  return sum;
}

template <bool transposed>
class PlainConvolution final : public SimpleKernel {
 public:
  explicit PlainConvolution(const Node& node)
      : attributes_(node), groups_(node.attribute<int64_t>("group", 1)) {}

  void run(KernelContext& context) const override {
    FloatTypes::visit(context.input(0).type(), [&]<typename T>() { convolve<T>(context); });
  }

 private:
  template <typename T>
  void convolve(KernelContext& context) const {
    const Tensor& input = context.input(0);
    const Tensor& weights = context.input(1);
    Tensor& output = context.output(0);
    const Window window = transposed ? attributes_.transposed_over(input.shape(), weights.shape())
                                     : attributes_.over(input.shape(), weights.shape());
    const T* bias = context.inputs().has(2) ? elements<T>(context.input(2)) : nullptr;
    const int64_t filters = output.shape()[1];
    const int64_t group_inputs = input.shape()[1] / groups_;
    const int64_t group_filters = filters / groups_;

    context.threads().for_each(output.shape()[0] * filters, [&](int64_t plane, int /*worker*/) {
      const int64_t filter = plane % filters;
      for (int64_t place = 0; place < window.output_size(); ++place) {
        double sum = bias != nullptr ? bias[filter] : 0;
        for (int64_t member = 0; member < group_inputs; ++member) {
          const int64_t channel = filter / group_filters * group_inputs + member;
          const int64_t source = plane / filters * input.shape()[1] + channel;
          const int64_t kernel = transposed ? channel * group_filters + filter % group_filters
                                            : filter * group_inputs + member;
          sum += window_sum<transposed>(window, place,
                                        elements<T>(input) + source * window.input_size(),
                                        elements<T>(weights) + kernel * window.tap_count());
        }
        elements<T>(output)[plane * window.output_size() + place] = static_cast<T>(sum);
      }
    });
  }

  WindowAttributes attributes_;
  int64_t groups_;
};

TARE_KERNEL(Conv, cpu, PlainConvolution<false>).types(FloatTypes::values);
TARE_KERNEL(ConvTranspose, cpu, PlainConvolution<true>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
