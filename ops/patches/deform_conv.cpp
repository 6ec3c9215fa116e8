// What DeformConv means, and the kernel for its patches on the CPU.
#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "ops/cpu/on_cpu.h"
#include "ops/patches/deformed_patches.h"

namespace tare::internal {
namespace {

Shape deformed_patches_shape(const Node& node, Inputs inputs) {
  const Shape& images = inputs[0].shape();
  const Window window = WindowAttributes(node).over(images, inputs[1].shape());
  TARE_CHECK_SUPPORTED(window.rank == 2, "expected images with 2 spatial axes, but got {}",
                       images.to_string());
  const auto groups = node.attribute<int64_t>("offset_group", 1);
  TARE_CHECK(groups >= 1 && images[1] % groups == 0,
             "the channels of {} do not fall into {} offset groups", images.to_string(), groups);
  const auto planes = [&](int64_t for_each_tap) {
    return window.output_shape(images[0], checked_multiply(for_each_tap, window.tap_count()));
  };
  const Shape offsets = planes(checked_multiply(groups, 2));
  TARE_CHECK(inputs[2].shape() == offsets, "expected offsets of shape {}, but got {}",
             offsets.to_string(), inputs[2].shape().to_string());
  TARE_CHECK(!inputs.has(3) || inputs[3].shape() == planes(groups),
             "expected a mask of shape {}, but got {}", planes(groups).to_string(),
             inputs[3].shape().to_string());
  return planes(images[1]);
}

void expand_deform_conv(Expander& e) {
  const Node& node = e.node();
  const ValueId patches =
      e.add("tare.DeformedPatches", {e.input(0), e.input(1), e.input(2), e.input(4)},
            node.only({"dilations", "kernel_shape", "offset_group", "pads", "strides"}));
  const ValueId weights = e.add("Reshape", {e.input(1), e.integers({0, -1, 1, 1})});
  e.give(0, e.add("Conv", {patches, weights, e.input(3)}, node.only({"group"})));
}

SchemaBuilder deformed(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("X")
      .input("W", is::shape_only)
      .input("offset")
      .attributes<int64_t>({"offset_group"})
      .attributes<Integers>({"dilations", "kernel_shape", "pads", "strides"});
}

TARE_SCHEMA = deformed("DeformConv")
                  .since(19)
                  .input("B", is::optional)
                  .input("mask", is::optional)
                  .attributes<int64_t>({"group"})
                  .expands(expand_deform_conv);
TARE_SCHEMA =
    deformed("tare.DeformedPatches").input("mask", is::optional).shape(deformed_patches_shape);

TARE_KERNEL(tare.DeformedPatches, cpu, DeformedPatchesKernel<OnCpu>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
