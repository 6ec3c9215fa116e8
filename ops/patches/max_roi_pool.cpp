// What MaxRoiPool means, and its kernel on the CPU.
#include "ops/patches/max_roi_pool.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape pooled_regions_shape(const Node& node, Inputs inputs) {
  const Shape& images = inputs[0].shape();
  const Shape& regions = inputs[1].shape();
  const Shape bins(node.integers("pooled_shape"));
  TARE_CHECK_MODEL(bins.rank() == 2 && bins[0] >= 1 && bins[1] >= 1,
                   "pooled_shape is {}; expected two positive sizes", bins.to_string());
  TARE_CHECK(images.rank() == 4 && regions.rank() == 2 && regions[1] == 5,
             "expected images [N, C, H, W] and regions [R, 5], but got {} and {}",
             images.to_string(), regions.to_string());
  return {regions[0], images[1], bins[0], bins[1]};
}

TARE_OP(MaxRoiPool)
    .input("X")
    .input("rois")
    .attributes<float>({"spatial_scale"})
    .attributes<Integers>({"pooled_shape"})
    .shape(pooled_regions_shape);

TARE_KERNEL(MaxRoiPool, cpu, MaxRoiPoolKernel<OnCpu>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
