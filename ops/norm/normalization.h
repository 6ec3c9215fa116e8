// What the kernels of Softmax and the normalizations share on every device.
#pragma once

#include "core/graph/node.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// The rows that sum to 1. Before opset 13 they take in every axis from `axis` on.
AxisSplit softmax_rows(const Node& node, const Shape& input);

/// BatchNormalization's epsilon. It is an error if the node is in training mode.
float inference_epsilon(const Node& node);

void expect_float32_stash(const Node& node);

struct LayerNormalizationAttributes {
  int64_t axis;
  float epsilon;

  explicit LayerNormalizationAttributes(const Node& node);

  /// It is an error if the rows are empty.
  int64_t row_length(const Shape& input) const;
};

}  // namespace tare::internal
