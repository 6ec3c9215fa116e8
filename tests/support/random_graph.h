// Seeded graphs that mix what a planner has to get right: views, work in place, scratch, fusions,
// unused and shared outputs, empty tensors and shape arithmetic.
#pragma once

#include "tests/support/model_builder.h"

namespace tare::internal {

/// With `data_decides`, some sizes also come from the data.
ModelBuilder random_graph(unsigned seed, bool data_decides);

}  // namespace tare::internal
