// What Col2Im means, and its kernel on the CPU.
#include "ops/patches/col2im.h"

#include "core/tensor/axes.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {

Window window_of_blocks(const Node& node, Inputs inputs) {
  const Shape image = concatenate({1, 1}, Shape(read_integers(inputs[1])));
  const Shape block = concatenate({1, 1}, Shape(read_integers(inputs[2])));
  TARE_CHECK(std::ranges::min(image) >= 1 && std::ranges::min(block) >= 1 &&
                 image.element_count() <= std::numeric_limits<int64_t>::max() / 2,
             "expected an image and a block of positive sizes");
  Window window = WindowAttributes(node).over(image, block);
  int64_t blocks = 1;
  for (int index = 0; index < window.rank; ++index) {
    std::swap(window.axis(index).input, window.axis(index).output);
    blocks = checked_multiply(blocks, window.axis(index).input);
  }
  const Shape& input = inputs[0].shape();
  TARE_CHECK(input.rank() == 3 && input[1] % window.tap_count() == 0 && input[2] == blocks,
             "expected an input of shape [N, C x {}, {}], but got {}", window.tap_count(), blocks,
             input.to_string());
  return window;
}

namespace {

TARE_OP(Col2Im)
    .since(18)
    .input("input")
    .input("image_shape", is::sizes)
    .input("block_shape", is::sizes)
    .attributes<Integers>({"dilations", "pads", "strides"})
    .shape([](const Node& node, Inputs inputs) {
      const Window window = window_of_blocks(node, inputs);
      return window.output_shape(inputs[0].shape()[0], inputs[0].shape()[1] / window.tap_count());
    });

TARE_KERNEL(Col2Im, cpu, Col2ImKernel<OnCpu>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
