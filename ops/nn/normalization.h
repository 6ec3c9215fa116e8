// What Softmax's shape rule and its kernels share.
#pragma once

#include "core/graph/node.h"
#include "core/tensor/axes.h"

namespace tare::internal {

/// The rows that sum to 1. Before opset 13 they take in every axis from `axis` on.
AxisSplit softmax_rows(const Node& node, const Shape& input);

}  // namespace tare::internal
