// What Caffe2's detection operators mean. The importer has taken out the arguments that do nothing.
#include "ops/detection/caffe2_detection.h"

#include "core/base/arithmetic.h"
#include "core/op/expander.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr const char* rotated = "rotated boxes are not supported";

float extra_of(const Node& node) { return node.flag("legacy_plus_one", true) ? 1 : 0; }

/// 0 or less means no limit.
int64_t limited(int64_t count, const Node& node, std::string_view key, int64_t fallback) {
  const auto limit = node.attribute(key, fallback);
  return limit > 0 ? std::min(count, limit) : count;
}

int64_t images_in_info(const Tensor& info) {
  TARE_CHECK(info.shape().rank() == 2 && info.shape()[1] == 3,
             "expected im_info of shape [N, 3], but got {}", info.shape().to_string());
  return info.shape()[0];
}

void fill(std::span<Shape> outputs, std::initializer_list<Shape> shapes) {
  std::copy_n(shapes.begin(), outputs.size(), outputs.begin());
}

void most_proposals(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const ProposalJob job(node, inputs);
  fill(outputs, {{job.images * job.most_kept, 5}, {job.images * job.most_kept}});
}

TARE_SCHEMA = SchemaBuilder(caffe2_op("GenerateProposals"))
                  .input("scores")
                  .input("bbox_deltas")
                  .input("im_info")
                  .input("anchors")
                  .outputs({DataType::undefined, DataType::undefined})
                  .attributes<int64_t>({"pre_nms_topN", "post_nms_topN", "legacy_plus_one"})
                  .attributes<float>({"spatial_scale", "nms_thresh", "min_size"})
                  .at_most(most_proposals);

TARE_SCHEMA = SchemaBuilder(caffe2_op("CollectRpnProposals"))
                  .input("rois_then_scores", is::repeated)
                  .attributes<int64_t>({"rpn_min_level", "rpn_max_level", "rpn_post_nms_topN"})
                  .shape([](const Node& node, Inputs inputs) {
                    return Shape{CollectionJob(node, inputs).kept, 5};
                  });

// Takes the inputs of each level's GenerateProposals, and gives a count and the padded rows that
// CollectRpnProposals would make of theirs.
TARE_SCHEMA = SchemaBuilder("tare.ProposeOverLevels")
                  .since(0)
                  .input("levels", is::repeated)
                  .outputs({DataType::int64, DataType::undefined}, 2)
                  .attributes<int64_t>(
                      {"pre_nms_topN", "post_nms_topN", "legacy_plus_one", "rpn_post_nms_topN"})
                  .attributes<float>({"nms_thresh", "min_size"})
                  .attributes<Floats>({"spatial_scales"})
                  .shapes([](const Node& node, Inputs inputs, std::span<Shape> outputs) {
                    fill(outputs, {{}, {PyramidProposalJob(node, inputs).kept, 5}});
                  });

void distributed_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  const DistributionJob job(node);
  TARE_CHECK_MODEL(std::ssize(node.outputs) == job.most_level - job.least_level + 2,
                   "expected an output for each of the levels {} to {}, and one more",
                   job.least_level, job.most_level);
  for (const ValueId id : node.outputs) {
    model.values[id].type =
        id == node.outputs.back() ? DataType::int32 : model.values[node.inputs[0]].type;
  }
}

TARE_SCHEMA = SchemaBuilder(caffe2_op("DistributeFpnProposals"))
                  .input("rois")
                  .repeated_outputs()
                  .attributes<int64_t>({"roi_canonical_level", "roi_canonical_scale",
                                        "roi_min_level", "roi_max_level", "legacy_plus_one"})
                  .types(distributed_types)
                  .at_most([](const Node&, Inputs inputs, std::span<Shape> outputs) {
                    std::ranges::fill(outputs, Shape{regions_in(inputs[0]).count, 5});
                    outputs.back() = {regions_in(inputs[0]).count};
                  });

// Gives Caffe2's regions to ONNX's RoiAlign, as boxes and their images' numbers.
TARE_SCHEMA = SchemaBuilder(caffe2_op("SplitRegions"))
                  .input("rois")
                  .outputs({DataType::undefined, DataType::int64}, 2)
                  .shapes([](const Node&, Inputs inputs, std::span<Shape> outputs) {
                    const int64_t count = regions_in(inputs[0]).count;
                    fill(outputs, {{count, 4}, {count}});
                  });

TARE_SCHEMA = SchemaBuilder(caffe2_op("BBoxTransform"))
                  .input("rois")
                  .input("deltas")
                  .input("im_info")
                  .outputs({DataType::undefined, DataType::undefined})
                  .attributes<int64_t>({"apply_scale", "legacy_plus_one"})
                  .attributes<Floats>({"weights"})
                  .shapes([](const Node& node, Inputs inputs, std::span<Shape> outputs) {
                    fill(outputs, {inputs[1].shape(), {TransformJob(node, inputs).images}});
                  });

void most_detections(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const LimitJob job(node, inputs);
  const int64_t count = job.images * job.most_detections;
  fill(outputs,
       {{count}, {count, 4}, {count}, {job.images}, {count}, {job.images, job.classes + 1}});
}

/// Caffe2 takes the rows of each image as int32 too.
void cast_splits(Expander& e) {
  if (!e.has(2) || e.type_of_input(2) == e.type_of_input(0)) {
    return;
  }
  const ValueId splits = e.cast(e.input(2), e.type_of_input(0));
  e.add_node(e.node().op, {e.input(0), e.input(1), splits}, e.node().attributes, 0).outputs =
      e.node().outputs;
}

TARE_SCHEMA =
    SchemaBuilder(caffe2_op("BoxWithNMSLimit"))
        .input("scores")
        .input("boxes")
        .input("batch_splits", is::any_type | is::optional)
        .outputs({DataType::undefined, DataType::undefined, DataType::undefined,
                  DataType::undefined, DataType::int32, DataType::int32},
                 3)
        .attributes<int64_t>({"detections_per_im", "cls_agnostic_bbox_reg", "legacy_plus_one",
                              "input_boxes_include_bg_cls", "output_classes_include_bg_cls"})
        .attributes<float>({"score_thresh", "nms"})
        .canonicalises(cast_splits)
        .at_most(most_detections);

// BoxWithNMSLimit, which gives a count and the padded rows of its first three outputs.
TARE_SCHEMA =
    SchemaBuilder("tare.LimitDetections")
        .since(0)
        .input("scores")
        .input("boxes")
        .input("batch_splits", is::optional)
        .outputs({DataType::int64, DataType::undefined, DataType::undefined, DataType::undefined},
                 4)
        .attributes<int64_t>({"detections_per_im", "cls_agnostic_bbox_reg", "legacy_plus_one",
                              "input_boxes_include_bg_cls", "output_classes_include_bg_cls"})
        .attributes<float>({"score_thresh", "nms"})
        .shapes([](const Node& node, Inputs inputs, std::span<Shape> outputs) {
          const LimitJob job(node, inputs);
          const int64_t count = job.images * job.most_detections;
          fill(outputs, {{}, {count}, {count, 4}, {count}});
        });

/// Converted Caffe models give matrices as [R, C, 1, 1].
int64_t columns_of(const Tensor& matrix) {
  const Shape& shape = matrix.shape();
  TARE_CHECK(shape.rank() == 2 || (shape.rank() == 4 && shape[2] == 1 && shape[3] == 1),
             "expected a matrix, but got {}", shape.to_string());
  return shape[1];
}

}  // namespace

std::string caffe2_op(std::string_view name) { return fmt::format("org.pytorch._caffe2.{}", name); }

Regions regions_in(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  TARE_CHECK_SUPPORTED(shape.rank() != 2 || shape[1] != 6, "its regions have six columns: {}",
                       rotated);
  TARE_CHECK(shape.rank() == 2 && (shape[1] == 4 || shape[1] == 5),
             "expected regions of shape [R, 4] or [R, 5], but got {}", shape.to_string());
  return {elements<float>(tensor), shape[0], shape[1]};
}

ProposalJob::ProposalJob(const Node& node, Inputs inputs)
    : stride(1 / node.attribute("spatial_scale", 1.0F / 16)),
      most_overlap(node.attribute("nms_thresh", 0.7F)),
      least_size(node.attribute("min_size", 16.0F)),
      extra(extra_of(node)) {
  const Shape& scores = inputs[0].shape();
  TARE_CHECK(scores.rank() == 4, "expected scores of shape [N, A, H, W], but got {}",
             scores.to_string());
  images = scores[0];
  anchors = scores[1];
  height = scores[2];
  width = scores[3];
  TARE_CHECK_SUPPORTED(inputs[3].shape() != Shape({anchors, 5}),
                       "its anchors have five columns: {}", rotated);
  TARE_CHECK(inputs[1].shape() == Shape({images, 4 * anchors, height, width}) &&
                 inputs[3].shape() == Shape({anchors, 4}) && images_in_info(inputs[2]) == images,
             "scores of shape {} do not go with deltas {}, im_info {} and anchors {}",
             scores.to_string(), inputs[1].shape().to_string(), inputs[2].shape().to_string(),
             inputs[3].shape().to_string());
  TARE_CHECK_MODEL(most_overlap >= 0, "nms_thresh is {}; expected 0 or more", most_overlap);
  ranked = limited(per_image(), node, "pre_nms_topN", 6000);
  most_kept = limited(ranked, node, "post_nms_topN", 300);
}

PyramidProposalJob::PyramidProposalJob(const Node& node, Inputs inputs) {
  const auto scales = node.attribute<Floats>("spatial_scales", {});
  TARE_CHECK_MODEL(inputs.size() == ProposalJob::input_count * scales.size(),
                   "expected four inputs for each level");
  for (const float scale : scales) {
    const size_t first = ProposalJob::input_count * levels.size();
    const std::array own{&inputs[first], &inputs[first + 1], &inputs[first + 2],
                         &inputs[first + 3]};
    ProposalJob& level = levels.emplace_back(node, Inputs(own));
    level.stride = 1 / scale;
    TARE_CHECK(level.images == levels[0].images, "its levels have {} and {} images",
               levels[0].images, level.images);
    kept += level.images * level.most_kept;
  }
  kept = limited(kept, node, "rpn_post_nms_topN", 2000);
}

CollectionJob::CollectionJob(const Node& node, Inputs inputs) : levels(inputs.size() / 2) {
  const auto first = node.attribute<int64_t>("rpn_min_level", 2);
  const auto last = node.attribute<int64_t>("rpn_max_level", 6);
  TARE_CHECK_MODEL(
      inputs.size() % 2 == 0 && checked_add<int64_t>(first, std::ssize(inputs) / 2 - 1) == last,
      "expected regions and scores for the levels {} to {}, but it has {} inputs", first, last,
      inputs.size());
  for (size_t level = 0; level < levels; ++level) {
    const Regions regions = regions_in(inputs[level]);
    const Shape& scores = inputs[levels + level].shape();
    TARE_CHECK(regions.columns == 5 &&
                   (scores == Shape{regions.count} || scores == Shape({regions.count, 1})),
               "expected regions of shape [R, 5] and scores of shape [R], but got {} and {}",
               inputs[level].shape().to_string(), scores.to_string());
    total += regions.count;
  }
  kept = limited(total, node, "rpn_post_nms_topN", 2000);
}

DistributionJob::DistributionJob(const Node& node)
    : least_level(node.attribute<int64_t>("roi_min_level", 2)),
      most_level(node.attribute<int64_t>("roi_max_level", 5)),
      canonical_level(static_cast<float>(node.attribute<int64_t>("roi_canonical_level", 4))),
      canonical_scale(static_cast<float>(node.attribute<int64_t>("roi_canonical_scale", 224))),
      extra(extra_of(node)) {
  TARE_CHECK_MODEL(least_level >= 0 && least_level <= most_level && most_level < 64,
                   "the levels are {} to {}", least_level, most_level);
}

TransformJob::TransformJob(const Node& node, Inputs inputs)
    : regions(regions_in(inputs[0])),
      classes(columns_of(inputs[1]) / 4),
      images(images_in_info(inputs[2])),
      weights(weights_of(node)),
      applies_scale(node.flag("apply_scale", true)),
      extra(extra_of(node)) {
  TARE_CHECK(inputs[1].shape() == Shape({regions.count, 4 * classes}),
             "expected deltas of shape [{}, 4K], but got {}", regions.count,
             inputs[1].shape().to_string());
}

LimitJob::LimitJob(const Node& node, Inputs inputs)
    : images(inputs.has(2) ? inputs[2].element_count() : 1),
      classes(columns_of(inputs[0]) - 1),
      box_columns(columns_of(inputs[1])),
      first_score(node.flag("input_boxes_include_bg_cls", true) ? 1 : 0),
      first_label(node.flag("output_classes_include_bg_cls", true) ? 1 : 0),
      shares_boxes(node.flag("cls_agnostic_bbox_reg")),
      least_score(node.attribute("score_thresh", 0.05F)),
      most_overlap(node.attribute("nms", 0.3F)),
      extra(extra_of(node)) {
  rows = inputs[0].shape()[0];
  TARE_CHECK(classes >= 0 && inputs[1].shape()[0] == rows &&
                 box_columns == (shares_boxes ? 4 : 4 * (classes + first_score)),
             "scores of shape {} do not go with boxes of shape {}", inputs[0].shape().to_string(),
             inputs[1].shape().to_string());
  TARE_CHECK_MODEL(most_overlap >= 0, "nms is {}; expected 0 or more", most_overlap);
  checked_multiply(images, inputs[0].element_count());
  most_detections = limited(rows * classes, node, "detections_per_im", 100);
}

}  // namespace tare::internal
