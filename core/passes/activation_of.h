// Reads a node as an activation that a kernel can apply to its own result.
#pragma once

#include <optional>

#include "core/graph/model.h"

namespace tare::internal {

/// Empty if it is none.
std::optional<Activation> activation_of(const Model& model, const Node& node,
                                        const TensorFactory& memory);

}  // namespace tare::internal
