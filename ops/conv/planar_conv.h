// Which convolutions the tuned engines, of any device, can take.
#pragma once

#include <optional>
#include <string>

#include "core/op/engine.h"

namespace tare::internal {

/// The axes that its window moves along, as far as the attributes tell; 0 if none does. This is for
/// computed weights, whose rank is not known at load.
int64_t axes_by_attributes(const Node& node);

/// Refuses a node that is not known to be 2-D.
std::optional<std::string> unless_planar(const EngineRequest& request);
std::optional<std::string> unless_depthwise(const EngineRequest& request);
/// Refuses what Winograd's method cannot do.
std::optional<std::string> unless_winograd(const EngineRequest& request, int64_t most_dilation = 1);

}  // namespace tare::internal
