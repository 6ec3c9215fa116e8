// Runs elementwise nodes on the CPU in one pass, a patch at a time, so that what lies between them
// stays in the first cache.
#pragma once

#include "core/op/chain.h"

namespace tare::internal {

/// It takes float32 and bool, one output, and at most one BatchNormalization.
const ChainEngine& cpu_chain_engine();

}  // namespace tare::internal
