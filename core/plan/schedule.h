// A graph as steps that are ready to run, each knowing which values die with it.
#pragma once

#include <memory>
#include <vector>

#include "core/op/operation.h"
#include "core/plan/caches.h"
#include "core/weights/weight_loader.h"

namespace tare::internal {

struct Step;

struct Schedule {
  const Graph* graph;
  std::vector<Step> steps;
  /// The graph's own values that outlast its steps: its outputs, and inputs that nothing reads.
  std::vector<ValueId> leftovers;
  std::vector<Cache> caches;

  /// The model must outlive the result.
  Schedule(const Model& model, const Graph& source, WeightLoader& weights);
};

struct Step {
  Operation operation;
  /// For a step on an accelerator: the same on the host, for when it is shape arithmetic. May be
  /// null.
  std::unique_ptr<Operation> host_twin;
  bool decides_shape = false;
  /// See `follows_a_cache`.
  bool follows_a_cache = false;
  std::vector<Schedule> bodies;
  /// Set if a residual is fused in.
  std::unique_ptr<Schedule> tail;
  /// The values that nothing reads after this step.
  std::vector<ValueId> released;
  /// Those of them whose memory the first output may take.
  std::vector<ValueId> reusable;

  const Node& node() const { return operation.node(); }

  /// Whether the twin is to run: for small tensors that are on the host already, or bound for it.
  /// Inputs that the shape rule reads are given on the host, and the others where they lie.
  bool suits_the_host(Inputs inputs, std::span<const Tensor> outputs) const;
};

}  // namespace tare::internal
