// Tells apart the 2-D Convs in float32, with constant weights, that the CPU's tuned engines have
// taken. Each test is false for null and for any other node.
#pragma once

#include "core/graph/model.h"

namespace tare::internal {

/// One filter for each channel.
bool is_depthwise(const Model& model, const Node* node);
/// Each pixel comes from the same pixel of the input, in one group.
bool is_pointwise(const Model& model, const Node* node);

}  // namespace tare::internal
