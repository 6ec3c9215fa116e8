// Seeded graphs that mix what a planner has to get right: views, work in place, scratch, fusions,
// unused and shared outputs, empty tensors, shape arithmetic, branches and loops.
#pragma once

#include "tests/support/model_builder.h"

namespace tare::internal {

/// Its input's sizes are free. With `data_decides`, data also decides sizes, branches and trips.
ModelBuilder random_graph(unsigned seed, bool data_decides);

/// For the graph of that seed: three shapes that mostly grow, and then the first with new data.
std::vector<TensorMap> random_inputs(unsigned seed);

}  // namespace tare::internal
