// Watches the steps of a run.
#pragma once

#include <span>

#include "core/graph/node.h"
#include "core/op/inputs.h"

namespace tare::internal {

/// The steps of a nested graph come between the two calls for the node that holds it.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void before(const Node& /*node*/, Inputs /*inputs*/) {}
  /// The tensors are in the layouts that the kernel uses, and later steps may overwrite them.
  virtual void after(const Node& /*node*/, std::span<const Tensor> /*outputs*/) {}
};

}  // namespace tare::internal
