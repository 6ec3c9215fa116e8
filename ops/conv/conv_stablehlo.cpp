// Conv and ConvTranspose in StableHLO.
#include "ops/conv/window.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

Array biased_convolution(FormContext& c, const Array& weights, std::span<const Slide> slides) {
  const Array sums =
      convolve(c[0], weights, slides, c.node.attribute<int64_t>("group", 1), c.output_shape());
  return c.has(2) ? sums + along_axis(convert_to(sums.type, c[2]), 1, sums.rank()) : sums;
}

Array write_conv(FormContext& c) {
  Window window = WindowAttributes(c.node).over(c[0].shape, c[1].shape);
  std::vector<Slide> slides;
  for (int index = 0; index < window.rank; ++index) {
    const WindowAxis& axis = window.axis(index);
    slides.push_back({axis.kernel, axis.stride, axis.dilation, axis.pad_before, axis.pad_after});
  }
  return biased_convolution(c, c[1], slides);
}

/// A Conv of the spread input, by filters that are flipped and have their channels exchanged.
Array write_conv_transpose(FormContext& c) {
  Window window = WindowAttributes(c.node).transposed_over(c[0].shape, c[1].shape);
  std::vector<Slide> slides;
  Integers spatial;
  for (int index = 0; index < window.rank; ++index) {
    const WindowAxis& axis = window.axis(index);
    slides.push_back(
        {.size = axis.kernel,
         .dilation = axis.dilation,
         .pad_before = axis.extent() - 1 - axis.pad_before,
         .pad_after = axis.output + axis.pad_before - (axis.input - 1) * axis.stride - 1,
         .spread = axis.stride});
    spatial.push_back(2 + index);
  }
  const Shape& stored = c[1].shape;
  const auto groups = c.node.attribute<int64_t>("group", 1);
  const Array by_group =
      reshape(reverse(c[1], spatial), {groups, stored[0] / groups, stored[1], window.tap_count()});
  const Shape filters =
      concatenate({groups * stored[1], stored[0] / groups}, sub_shape(stored, 2, stored.rank()));
  return biased_convolution(c, reshape(transpose(by_group, {0, 2, 1, 3}), filters), slides);
}

/// See StackSlices in as_planar.h.
Array write_stack_slices(FormContext& c) {
  const Shape& x = c[0].shape;
  const WindowAxis depth = WindowAttributes(c.node).over(x, c.inputs()[1].shape()).depth;
  const Array slices = remap(c[0], 2, depth.output * depth.kernel, [&](int64_t index) {
    const int64_t slice = depth.position(index / depth.kernel, index % depth.kernel);
    return slice >= 0 && slice < depth.input ? slice : -1;
  });
  return transpose(reshape(slices, {x[0], x[1], depth.output, depth.kernel * x[3] * x[4]}),
                   {0, 2, 1, 3});
}

TARE_STABLEHLO("Conv", write_conv).types(Float32Type::values).mixes_floats();
TARE_STABLEHLO("ConvTranspose", write_conv_transpose).types(Float32Type::values).mixes_floats();
TARE_STABLEHLO("tare.StackSlices", write_stack_slices).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::hlo
