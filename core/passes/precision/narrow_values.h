// Applies the policy to one graph: which of its float32 values are to be stored in 16 bits.
#pragma once

#include <unordered_map>

#include "core/graph/model.h"

namespace tare::internal::precision {

using ValueTypes = std::unordered_map<ValueId, DataType>;

/// Never the graph's inputs or outputs, a constant, or a value that a nested graph reads.
ValueTypes narrow_values(const Model& model, const Graph& graph, const TensorFactory& memory);

/// Whether its kernel only moves activations about, and so gives the type that it is given.
bool only_moves(const Node& node);

}  // namespace tare::internal::precision
