// A session's constants in memory: as the file has them, or packed for a kernel.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/op/operation.h"

namespace tare::internal {

/// Reads, packs and frees one weight at a time, as each operation asks for it.
class WeightLoader {
 public:
  WeightLoader(const Model& model, TensorFactory memory, ThreadPool& threads);

  /// Lets the operation pack what it wants, and loads its other constant inputs.
  void prepare(Operation& operation);
  /// Does nothing unless the value is a constant.
  void load(ValueId id);

  /// By value: absent if it is computed, and a placeholder if only its packed form is needed.
  std::vector<Tensor> take_constants() { return std::move(constants_); }

 private:
  class ForNode;

  const Model& model_;
  TensorFactory memory_;
  ThreadPool& threads_;
  std::vector<Tensor> constants_;
  std::map<std::pair<ValueId, std::string>, Tensor> packed_;
};

}  // namespace tare::internal
