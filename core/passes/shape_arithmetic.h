// Finds the nodes whose results follow from shapes, whatever the data.
#pragma once

#include <set>

#include "core/graph/model.h"

namespace tare::internal {

/// Those that read only shapes, small constants and each other's results, and are not products. A
/// delegate leaves them to the host, where lowering can work them out.
std::set<const Node*> find_shape_arithmetic(const Model& model);

}  // namespace tare::internal
