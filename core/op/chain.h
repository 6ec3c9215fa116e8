// How a device runs consecutive elementwise nodes in one launch.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/op/kernel.h"

namespace tare::internal {

/// Nodes whose results all have one shape and layout.
struct Chain {
  /// In the order in which they run.
  std::vector<const Node*> nodes;
  /// Of each one's result. One in 16 bits is rounded, whether it is stored or not.
  std::vector<DataType> types;
  /// What they read from outside.
  std::vector<ValueId> inputs;
  /// The results that are read afterwards.
  std::vector<ValueId> outputs;
};

struct ChainEngine {
  /// A node joins a chain only if all of its values have these types.
  std::span<const DataType> types;
  /// The tensors are those of the chain's inputs and outputs. An input on the host is a single
  /// element, and has its value. The kernel gives the bits that the nodes' own kernels would, and
  /// any output may be the memory of an input of its shape. Empty if the chain is too large for it.
  std::optional<BoundKernel> (*bind)(const Chain& chain, const KernelShapes& shapes);
};

}  // namespace tare::internal
