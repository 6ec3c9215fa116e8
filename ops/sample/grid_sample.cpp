// What GridSample and AffineGrid mean, and their kernels on the CPU.
#include "ops/sample/grid_sample.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {

GridSampling::GridSampling(const Node& node)
    : mode(node.opset < 20 ? node.choice<Mode>("mode", {"bilinear", "nearest", "bicubic"})
                           : node.choice<Mode>("mode", {"linear", "nearest", "cubic"})),
      padding(node.choice<Padding>("padding_mode", {"zeros", "border", "reflection"})),
      aligns_corners(node.flag("align_corners")) {}

namespace {

Shape sampled_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const Shape& grid = inputs[1].shape();
  const int axes = input.rank() - 2;
  TARE_CHECK_SUPPORTED(axes >= 1 && axes <= 3, "expected 1 to 3 spatial axes, but got {}",
                       input.to_string());
  TARE_CHECK(grid.rank() == input.rank() && grid[0] == input[0] && grid[axes + 1] == axes,
             "a grid of shape {} does not fit the input {}", grid.to_string(), input.to_string());
  return concatenate({input[0], input[1]}, sub_shape(grid, 1, axes + 1));
}

Shape grid_shape(const Node& /*node*/, Inputs inputs) {
  const Shape images(read_integers(inputs[1]));
  const int axes = images.rank() - 2;
  TARE_CHECK((axes == 2 || axes == 3) && inputs[0].shape() == Shape({images[0], axes, axes + 1}),
             "matrices of shape {} do not fit images of shape {}", inputs[0].shape().to_string(),
             images.to_string());
  return concatenate(concatenate({images[0]}, sub_shape(images, 2, images.rank())), {axes});
}

TARE_OP(GridSample)
    .since(16)
    .input("X")
    .input("grid")
    .attributes<int64_t>({"align_corners"})
    .attributes<std::string>({"mode", "padding_mode"})
    .shape(sampled_shape);
TARE_OP(AffineGrid)
    .since(20)
    .input("theta")
    .input("size", is::sizes)
    .attributes<int64_t>({"align_corners"})
    .shape(grid_shape);

TARE_KERNEL(GridSample, cpu, GridSampleKernel<OnCpu>).types(Float32Type::values);
TARE_KERNEL(AffineGrid, cpu, AffineGridKernel<OnCpu>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
