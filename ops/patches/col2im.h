// Col2Im, for both devices. Each pixel is one job, which sums what the blocks over it have for it.
#pragma once

#include "core/op/kernel.h"
#include "ops/conv/window.h"

namespace tare::internal {

/// Checks the inputs. The window's input is the blocks, and its output the image.
Window window_of_blocks(const Node& node, Inputs inputs);

/// Calls `visit(block, tap)` for each tap that falls on a place. It looks only at the blocks that
/// span the place, which for overlapping frames of sound are a few, among a thousand taps.
template <typename Visit>
constexpr void for_each_tap_on(const WindowAxis& axis, int64_t place, const Visit& visit) {
  const int64_t padded = place + axis.pad_before;
  for (int64_t block = std::min(padded / axis.stride, axis.input - 1);
       block >= 0 && padded - block * axis.stride < axis.extent(); --block) {
    if (const int64_t distance = padded - block * axis.stride; distance % axis.dilation == 0) {
      visit(block, distance / axis.dilation);
    }
  }
}

template <typename T>
struct SumBlocks {
  Window window;
  const T* blocks;
  T* image;

  constexpr void operator()(int64_t index) const {
    const WindowAxis& height = window.height;
    const WindowAxis& width = window.width;
    const int64_t line = index % window.output_size() / width.output;
    const T* channel =
        blocks + index / window.output_size() * window.tap_count() * window.input_size();
    T sum = 0;
    for_each_tap_on(window.depth, line / height.output, [&](int64_t z, int64_t slice) {
      for_each_tap_on(height, line % height.output, [&](int64_t y, int64_t row) {
        for_each_tap_on(width, index % width.output, [&](int64_t x, int64_t column) {
          const int64_t tap = (slice * height.kernel + row) * width.kernel + column;
          sum += channel[tap * window.input_size() + (z * height.input + y) * width.input + x];
        });
      });
    });
    image[index] = sum;
  }
};

template <typename On>
class Col2ImKernel final : public Kernel {
 public:
  explicit Col2ImKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[window = window_of_blocks(node_, shapes.inputs())](KernelContext& context) {
      Tensor& image = context.output(0);
      FloatTypes::visit(image.type(), [&]<typename T>() {
        On(context).for_each(
            image.element_count(), 64,
            SumBlocks<T>{window, elements<T>(context.input(0)), elements<T>(image)});
      });
    }};
  }

 private:
  const Node& node_;
};

}  // namespace tare::internal
