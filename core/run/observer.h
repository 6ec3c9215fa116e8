// Watches the steps of a run.
#pragma once

#include <span>

#include "core/plan/lower.h"

namespace tare::internal {

/// The steps of a nested graph come between the two calls for the node that holds it.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual Watch watch() const { return Watch::launches; }
  /// The queue, which is null on the CPU, lasts for the run.
  virtual void begin(DeviceQueue* /*device*/) {}
  /// `residual` is null unless one is fused in.
  virtual void before(const Node& /*node*/, Inputs /*inputs*/, const Tensor* /*residual*/) {}
  /// Follows `before` if the launch does several steps. The node was then the last of them, and the
  /// inputs those of them all. It never comes with `Watch::every_node`.
  virtual void chained(std::span<const Step> /*steps*/) {}
  /// Follows `before` if the node's kernel also does the elementwise steps after it. `after` then
  /// shows their result. It never comes with `Watch::every_node`.
  virtual void joined(std::span<const Step> /*steps*/) {}
  /// The tensors are in the layouts that the kernel uses, and later steps may overwrite them.
  virtual void after(const Node& /*node*/, std::span<const Tensor> /*outputs*/) {}
};

}  // namespace tare::internal
