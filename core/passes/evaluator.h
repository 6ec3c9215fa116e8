// Runs one node on the CPU while a model loads, for passes that need its result.
#pragma once

#include <vector>

#include "core/op/operation.h"

namespace tare::internal {

/// Stands alone once it is made, so a lazy constant may keep it.
class Evaluator {
 public:
  /// `node` has no nested graphs.
  Evaluator(const Model& model, const Node& node);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  const Schema& schema() const { return operation_.schema(); }

  /// One for each of the node's inputs; absent where it leaves one out.
  using Tensors = std::vector<Tensor>;

  /// Placeholders will do, except for inputs that the shape rule reads.
  Tensors describe(const Tensors& inputs) const;
  /// What `run` takes for outputs and scratch. The same placeholders will do.
  uint64_t working_bytes(const Tensors& inputs, const TensorFactory& memory) const;
  Tensors run(const Tensors& inputs, const TensorFactory& memory);

 private:
  Node node_;
  Operation operation_;
};

}  // namespace tare::internal
