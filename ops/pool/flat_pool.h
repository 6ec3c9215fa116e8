// The pools that the CPU's tuned engines take, of floats or of bytes.
#pragma once

#include "core/op/engine.h"

namespace tare::internal {

inline std::optional<std::string> unless_flat_and_without_indices(const EngineRequest& request) {
  if (request.node.integers("kernel_shape").size() > 2 || request.node.has_output(1)) {
    return "takes only one or two axes, and gives no indices";
  }
  return std::nullopt;
}

}  // namespace tare::internal
