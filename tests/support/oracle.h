// A plain interpreter, to check runs against. It takes a node at a time on the plain engines, gives
// each value a block of its own, and has no stages, no fusions and its own If and Loop.
#pragma once

#include <vector>

#include "core/graph/model.h"

namespace tare::internal {

/// The outputs in the model's order.
std::vector<Tensor> run_oracle(Model model, const TensorMap& inputs);

}  // namespace tare::internal
