// Col2Im, for both devices. Each pixel is one job, which sums what the blocks over it have for it.
#pragma once

#include "core/op/kernel.h"
#include "ops/conv/window.h"

namespace tare::internal {

/// Checks the inputs. The window's input is the blocks, and its output the image.
Window window_of_blocks(const Node& node, Inputs inputs);

template <typename T>
struct SumBlocks {
  Window window;
  const T* blocks;
  T* image;

  constexpr void operator()(int64_t index) const {
    const auto& [depth, height, width, rank] = window;
    const int64_t pixel = index % window.output_size();
    const int64_t x = pixel % width.output;
    const int64_t y = pixel / width.output % height.output;
    const int64_t z = pixel / width.output / height.output;
    const T* channel =
        blocks + index / window.output_size() * window.tap_count() * window.input_size();
    T sum = 0;
    for (int64_t slice = 0; slice < depth.kernel; ++slice) {
      const int64_t from_z = depth.transposed_source(z, slice);
      for (int64_t row = 0; row < height.kernel && from_z >= 0; ++row) {
        const int64_t from_y = height.transposed_source(y, row);
        for (int64_t column = 0; column < width.kernel && from_y >= 0; ++column) {
          const int64_t from_x = width.transposed_source(x, column);
          const int64_t tap = (slice * height.kernel + row) * width.kernel + column;
          const int64_t block = (from_z * height.input + from_y) * width.input + from_x;
          sum += from_x >= 0 ? channel[tap * window.input_size() + block] : 0;
        }
      }
    }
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
            image.element_count(), 8 * window.tap_count(),
            SumBlocks<T>{window, elements<T>(context.input(0)), elements<T>(image)});
      });
    }};
  }

 private:
  const Node& node_;
};

}  // namespace tare::internal
