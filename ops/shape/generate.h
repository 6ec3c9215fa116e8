// What the Shape operator's rule and its kernel share.
#pragma once

#include "core/graph/node.h"

namespace tare::internal {

/// The sizes that a Shape node gives for an input.
Shape selected_sizes(const Node& node, const Shape& input);

}  // namespace tare::internal
