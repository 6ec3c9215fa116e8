// Ranks the nodes of a quantised or halved export by the error that each adds of its own.
#pragma once

#include "tools/verify/diagnosis.h"

namespace tare::internal {

/// `older_of` pairs the values of `newer` with those of `older`, whose tensors `log` holds. For a
/// node's own error, every result before it is replaced by the older export's. A node that adds
/// none is left out.
std::vector<Drift> measure_drift(const Model& older, const TensorLog& log, const Program& newer,
                                 const TensorMap& inputs, std::span<const ValueId> older_of);

}  // namespace tare::internal
