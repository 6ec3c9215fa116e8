// Cuts a few nodes out of a model, as a case of their own.
#pragma once

#include <map>
#include <vector>

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

struct ReducedCase {
  Model model;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

/// The nodes of `model`, from any of its graphs, that make those outputs of those inputs and of
/// constants. Empty if that takes another input, or a nested graph.
std::optional<ReducedCase> cut_out(const Model& model, const std::map<ValueId, Tensor>& inputs,
                                   const std::map<ValueId, Tensor>& outputs);

}  // namespace tare::internal
