// A node made ready to run: from the shapes of its inputs to those of its outputs, and its kernel.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/op/engine.h"

namespace tare::internal {

class Operation {
 public:
  /// `engine` is null for a view of a row-major tensor. `node` must outlive the result.
  Operation(const Model& model, const Node& node, const Engine* engine);

  const Node& node() const { return *node_; }
  const Schema& schema() const { return *schema_; }

  bool is_on_device() const { return is_on_device_; }

  void prepare(Preparation& preparation);
  /// The values that hold what its kernel has packed, by slot.
  std::vector<ValueId> packed;

  /// Fills `outputs` with placeholders, which are empty if data decides their shapes.
  void describe_outputs(Inputs inputs, std::span<Tensor> outputs) const;

  /// The same at their largest, by the schema's bound rule.
  void bound_outputs(Inputs inputs, std::span<Tensor> outputs) const;

  /// False with no engine, and for outputs that are known to be empty.
  bool has_work(std::span<const Tensor> outputs) const;
  /// For an operation that has work.
  BoundKernel bind(const KernelShapes& shapes) const { return kernel_->bind(shapes); }

 private:
  struct Output {
    DataType type = DataType::undefined;
    Layout layout = Layout::row_major;
  };

  void apply(const ShapeRule& rule, Inputs inputs, std::span<Tensor> outputs) const;

  const Node* node_;
  const Schema* schema_;
  bool is_on_device_;
  std::vector<Output> outputs_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace tare::internal
