// A node made ready to run: from its inputs to shapes, memory and the kernel's call.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/op/engine.h"

namespace tare::internal {

class Operation {
 public:
  /// Makes the kernel of `node.engine`, which is null for a view. `node` must outlive the result.
  Operation(const Model& model, const Node& node);

  const Node& node() const { return *node_; }
  const Schema& schema() const { return *schema_; }

  void prepare(Preparation& preparation);

  /// Fills `outputs` with placeholders, which are empty if data decides their shapes.
  void describe_outputs(Inputs inputs, std::span<Tensor> outputs) const;

  /// Gives memory from `output_memory` to each placeholder in `outputs`, and runs the kernel.
  void run(KernelHost& host, Inputs inputs, std::span<Tensor> outputs, const Epilogue& epilogue,
           const TensorFactory& output_memory) const;

 private:
  struct Output {
    DataType type = DataType::undefined;
    Layout layout = Layout::row_major;
  };

  const Node* node_;
  const Schema* schema_;
  std::vector<Output> outputs_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace tare::internal
