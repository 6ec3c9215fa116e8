// Runs a chain of elementwise nodes as one CUDA kernel.
#pragma once

#include "core/op/chain.h"

namespace tare::internal::cuda {

/// For the operators of ChainOperators, and Cast, Clip and Where.
const ChainEngine& chain_engine();

}  // namespace tare::internal::cuda
