// Runs a chain of elementwise nodes as one CUDA kernel.
#pragma once

#include "core/op/chain.h"

namespace tare::internal::cuda {

/// For the operators of ChainOperators, and Cast, Clip and Where.
const ChainEngine& chain_engine();

/// A chain of one node, which takes any mix of its types.
BoundKernel bind_as_chain(const Node& node, const KernelShapes& shapes);

}  // namespace tare::internal::cuda
