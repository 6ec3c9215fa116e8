// How a device runs consecutive elementwise nodes in one launch.
#pragma once

#include <functional>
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

/// Computes the elements [begin, end) of a chain's output, in the order of its memory.
using ChainLoop = std::function<void(const KernelShapes& tensors, int64_t begin, int64_t end)>;

struct ChainEngine {
  /// A node joins a chain only if all of its values have these types.
  std::span<const DataType> types;
  /// The tensors are those of the chain's inputs and outputs. An input that has its value is a
  /// single element. The kernel gives the bits that the nodes' own kernels would, and any output
  /// may be the memory of an input of its shape. Empty if the chain is too large for it.
  std::optional<BoundKernel> (*bind)(const Chain& chain, const KernelShapes& shapes);
  /// The same, for the kernel before it to run as part of its Epilogue. May be null.
  std::optional<ChainLoop> (*bind_loop)(const Chain& chain, const KernelShapes& shapes) = nullptr;
  /// Smaller results gain less than it costs to look for their chains.
  int64_t least_elements = 1;
};

}  // namespace tare::internal
