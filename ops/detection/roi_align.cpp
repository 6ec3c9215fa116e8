// What RoiAlign and tare.PyramidRoiAlign mean.
#include "ops/detection/roi_align.h"

#include "core/op/schema.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

Shape roi_align_shape(const Node& node, Inputs inputs) {
  const RoiAlignAttributes attributes(node);
  const RoiSources sources(attributes, inputs);
  return {sources.count, sources.levels[0].channels, attributes.height, attributes.width};
}

/// Each region is apart from the others.
std::optional<Reach> roi_align_reach(const Node& node, Inputs inputs, const Shape& output,
                                     int axis) {
  const bool is_pyramid = RoiAlignAttributes(node).is_pyramid;
  if (axis != 0 || (is_pyramid && inputs[0].shape()[0] != output[0])) {
    return std::nullopt;
  }
  return Reach{{is_pyramid ? 0 : Reach::whole, inputs.has(1) ? 0 : Reach::whole, 0}};
}

SchemaBuilder roi_align_schema(std::string op) {
  return SchemaBuilder(std::move(op))
      .since(10)
      .attributes<std::string>({"coordinate_transformation_mode", "mode"})
      .attributes<int64_t>({"output_height", "output_width", "sampling_ratio"})
      .shape(roi_align_shape)
      .reaches(roi_align_reach);
}

TARE_SCHEMA = roi_align_schema("RoiAlign")
                  .input("X")
                  .input("rois")
                  .input("batch_indices", is::index)
                  .attributes<float>({"spatial_scale"});

// It takes the place of a RoiAlign for each level, and of the nodes that deal the regions out to
// them and put the results in order. Like those, it passes over spare rows and columns of `rois`.
TARE_SCHEMA = roi_align_schema("tare.PyramidRoiAlign")
                  .input("rois")
                  .input("batch_indices", is::index | is::optional)
                  .input("levels", is::index)
                  .input("X", is::repeated)
                  .attributes<Floats>({"spatial_scales"});
constexpr size_t first_level_input = 3;

}  // namespace

RoiAlignAttributes::RoiAlignAttributes(const Node& node)
    : is_pyramid(node.op != "RoiAlign"),
      takes_maximum(node.choice<bool>("mode", {"avg", "max"})),
      aligned(node.opset >= 16 ? !node.choice<bool>("coordinate_transformation_mode",
                                                    {"half_pixel", "output_half_pixel"})
                               : node.choice<bool>("coordinate_transformation_mode",
                                                   {"output_half_pixel", "half_pixel"})),
      height(node.attribute<int64_t>("output_height", 1)),
      width(node.attribute<int64_t>("output_width", 1)),
      sampling_ratio(node.attribute<int64_t>("sampling_ratio", 0)),
      scales{node.attribute("spatial_scale", 1.0F)} {
  TARE_CHECK_MODEL(height > 0 && width > 0, "the output's size is {} by {}", height, width);
  if (is_pyramid) {
    const auto* given = node.find<Floats>("spatial_scales");
    TARE_CHECK_MODEL(given != nullptr && given->size() + first_level_input == node.inputs.size() &&
                         std::ssize(*given) <= most_levels,
                     "expected a scale for each level, and at most {} levels", most_levels);
    std::ranges::copy(*given, scales.begin());
  }
}

RoiNumbers::RoiNumbers(const Tensor* tensor) {
  if (tensor != nullptr && tensor->type() == DataType::int64) {
    wide_ = elements<int64_t>(*tensor);
  } else if (tensor != nullptr) {
    narrow_ = elements<int32_t>(*tensor);
  }
}

RoiSources::RoiSources(const RoiAlignAttributes& attributes, Inputs inputs) {
  const size_t first = attributes.is_pyramid ? first_level_input : 0;
  level_count = attributes.is_pyramid ? static_cast<int64_t>(inputs.size() - first) : 1;
  for (int64_t level = 0; level < level_count; ++level) {
    const Shape& shape = inputs[first + level].shape();
    TARE_CHECK(shape.rank() == 4 && shape[2] > 0 && shape[3] > 0,
               "expected images of shape [N, C, H, W], but got {}", shape.to_string());
    levels[level] = images_in(inputs[first + level]);
    TARE_CHECK(shape[1] == levels[0].channels, "one level has {} channels, and another {}",
               levels[0].channels, shape[1]);
  }

  const Tensor& regions = inputs[attributes.is_pyramid ? 0 : 1];
  const Shape& shape = regions.shape();
  const Shape& numbers = inputs[2].shape();
  if (attributes.is_pyramid) {
    TARE_CHECK(shape.rank() == 2 && shape[1] >= 4 && numbers.rank() == 1 && numbers[0] <= shape[0],
               "expected regions of shape [R, 4] and levels of shape [R], but got {} and {}",
               shape.to_string(), numbers.to_string());
    TARE_CHECK(!inputs.has(1) || inputs[1].shape() == Shape{shape[0]},
               "expected an index for each of {} regions", shape[0]);
    image_of = RoiNumbers(inputs.find(1));
    level_of = RoiNumbers(inputs.find(2));
  } else {
    TARE_CHECK(shape.rank() == 2 && shape[1] == 4 && numbers == Shape{shape[0]},
               "expected regions of shape [R, 4] and indices of shape [R], but got {} and {}",
               shape.to_string(), numbers.to_string());
    image_of = RoiNumbers(inputs.find(2));
  }
  count = numbers[0];
  boxes = elements<float>(regions);
  box_stride = shape[1];
}

}  // namespace tare::internal
