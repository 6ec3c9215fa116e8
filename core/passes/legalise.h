// Decides between a node and the simpler ones that are its fallback.
#pragma once

#include "core/op/engine.h"
#include "core/passes/passes.h"

namespace tare::internal {

/// The engine that takes the node whole, or null. Only the session's device is asked, since the
/// fallback runs there too. The fallback is the oracle, and so ranks as the plain engine among
/// those that are preferred by name.
std::shared_ptr<const Engine> engine_before_fallback(const Model& model, const Node& node,
                                                     const PassOptions& options);

}  // namespace tare::internal
