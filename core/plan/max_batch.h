// Searches for the largest batch whose plan keeps within a limit.
#pragma once

#include "core/graph/model.h"

namespace tare::internal {

/// `shapes` with that size on `axis`, for every input whose size the model leaves free there.
ShapeMap with_batch(const Model& model, const ShapeMap& shapes, int axis, int64_t batch);

/// 0 if not even one fits. It is an error if data decides a size that has no bound.
int64_t largest_batch(const Model& model, const ShapeMap& shapes, int axis, uint64_t limit,
                      FunctionRef<MemoryPlan(const ShapeMap&)> plan);

/// What a new session could have: `limit`, or else the free memory, and no more than the device's
/// own limit. With `limit`, a device that is missing is no error.
uint64_t usable_bytes(Device device, std::optional<uint64_t> limit);

}  // namespace tare::internal
