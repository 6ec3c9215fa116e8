// The arguments and sizes of Caffe2's detection operators. Each constructor checks them.
#pragma once

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "ops/detection/corners.h"

namespace tare::internal {

/// As in "org.pytorch._caffe2.GenerateProposals".
std::string caffe2_op(std::string_view name);

Regions regions_in(const Tensor& tensor);

struct ProposalJob {
  static constexpr size_t input_count = 4;

  int64_t images = 0;
  int64_t anchors = 0;
  int64_t height = 0;
  int64_t width = 0;
  /// In each image: before suppression, and at most after it.
  int64_t ranked = 0;
  int64_t most_kept = 0;
  float stride = 0;
  float most_overlap = 0;
  float least_size = 0;
  float extra = 0;

  ProposalJob(const Node& node, Inputs inputs);
  constexpr int64_t per_image() const { return anchors * height * width; }
};

struct PyramidProposalJob {
  std::vector<ProposalJob> levels;
  /// At most, of all levels and images.
  int64_t kept = 0;

  PyramidProposalJob(const Node& node, Inputs inputs);
  const ProposalJob& longest() const {
    return *std::ranges::max_element(levels, {}, &ProposalJob::ranked);
  }
};

struct CollectionJob {
  size_t levels = 0;
  int64_t total = 0;
  int64_t kept = 0;

  CollectionJob(const Node& node, Inputs inputs);
};

struct DistributionJob {
  int64_t least_level = 0;
  int64_t most_level = 0;
  float canonical_level = 0;
  float canonical_scale = 0;
  float extra = 0;

  explicit DistributionJob(const Node& node);

  constexpr int64_t level_of(const Corners& box) const {
    const float size = std::sqrt(box.width(extra) * box.height(extra));
    const float level = std::floor(canonical_level + std::log2(size / canonical_scale + 1e-6F));
    if (level >= static_cast<float>(most_level)) {
      return most_level;
    }
    return level > static_cast<float>(least_level) ? static_cast<int64_t>(level) : least_level;
  }
};

struct TransformJob {
  Regions regions;
  int64_t classes = 0;
  int64_t images = 0;
  std::array<float, 4> weights{};
  bool applies_scale = false;
  float extra = 0;

  TransformJob(const Node& node, Inputs inputs);
};

struct LimitJob {
  int64_t images = 0;
  int64_t rows = 0;
  /// Without the background.
  int64_t classes = 0;
  int64_t box_columns = 0;
  /// 1 if the background has the first column, and else 0.
  int64_t first_score = 0;
  int64_t first_label = 0;
  bool shares_boxes = false;
  /// In each image.
  int64_t most_detections = 0;
  float least_score = 0;
  float most_overlap = 0;
  float extra = 0;

  LimitJob() = default;
  LimitJob(const Node& node, Inputs inputs);
};

}  // namespace tare::internal
