// What RoiAlign means.
#include "ops/detection/roi_align.h"

#include "core/op/schema.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

Shape roi_align_shape(const Node& node, Inputs inputs) {
  const RoiAlignAttributes attributes(node);
  const Shape& input = inputs[0].shape();
  const Shape& regions = inputs[1].shape();
  TARE_CHECK(input.rank() == 4 && input[2] > 0 && input[3] > 0,
             "expected images of shape [N, C, H, W], but got {}", input.to_string());
  TARE_CHECK(regions.rank() == 2 && regions[1] == 4 && inputs[2].shape() == Shape{regions[0]},
             "expected regions of shape [R, 4] and indices of shape [R], but got {} and {}",
             regions.to_string(), inputs[2].shape().to_string());
  return {regions[0], input[1], attributes.height, attributes.width};
}

TARE_OP(RoiAlign)
    .since(10)
    .input("X")
    .input("rois")
    .input("batch_indices", is::index)
    .attributes<std::string>({"coordinate_transformation_mode", "mode"})
    .attributes<int64_t>({"output_height", "output_width", "sampling_ratio"})
    .attributes<float>({"spatial_scale"})
    .shape(roi_align_shape);

}  // namespace

RoiAlignAttributes::RoiAlignAttributes(const Node& node)
    : takes_maximum(node.choice<bool>("mode", {"avg", "max"})),
      aligned(node.opset >= 16 ? !node.choice<bool>("coordinate_transformation_mode",
                                                    {"half_pixel", "output_half_pixel"})
                               : node.choice<bool>("coordinate_transformation_mode",
                                                   {"output_half_pixel", "half_pixel"})),
      height(node.attribute<int64_t>("output_height", 1)),
      width(node.attribute<int64_t>("output_width", 1)),
      sampling_ratio(node.attribute<int64_t>("sampling_ratio", 0)),
      spatial_scale(node.attribute("spatial_scale", 1.0F)) {
  TARE_CHECK_MODEL(height > 0 && width > 0, "the output's size is {} by {}", height, width);
}

}  // namespace tare::internal
