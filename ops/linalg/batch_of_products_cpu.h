// A MatMul whose right side has several matrices, or whose operands are strided.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

/// For MatMul or tare.StridedMatMul in float32. Each matrix is packed by the thread that uses it.
BoundKernel bind_batch_of_products(const Node& node, const KernelShapes& shapes);

}  // namespace tare::internal
