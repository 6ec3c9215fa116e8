// What the kernels of Softmax and the normalizations share on every device.
#pragma once

#include "core/graph/node.h"
#include "core/op/inputs.h"
#include "core/tensor/strided_walk.h"

namespace tare::internal {

/// The rows that sum to 1. Before opset 13 they take in every axis from `axis` on.
AxisSplit softmax_rows(const Node& node, const Shape& input);

/// BatchNormalization's epsilon. It is an error if the node is in training mode.
float inference_epsilon(const Node& node);

/// For BatchNormalization. Its operands are the input and the channels.
inline StridedWalk<2> channel_walk(const Tensor& input) {
  return {input.shape(), {strides_of(input.shape(), input.layout()), Strides{0, 1}}};
}

/// For LayerNormalization. Its operands are the result, which has `shape`, the scale and the bias.
inline StridedWalk<3> layer_walk(Inputs inputs, const Shape& shape) {
  return {shape,
          {strides_of(shape), strides_within(inputs[1], shape.rank()),
           inputs.has(2) ? strides_within(inputs[2], shape.rank()) : Strides{}}};
}

void expect_float32_stash(const Node& node);

/// [N, groups, the rest], for the norms of groups. With no num_groups, each channel is one.
Shape in_groups(const Node& node, const Shape& input);
/// Whether such a norm has a scale and a bias for each group, and not for each channel.
bool scales_groups(const Node& node);

struct LayerNormalizationAttributes {
  int64_t axis;
  float epsilon;

  explicit LayerNormalizationAttributes(const Node& node);

  /// It is an error if the rows are empty.
  int64_t row_length(const Shape& input) const;
};

}  // namespace tare::internal
