// Writes tensors and small models in ONNX's format, for the cases that tare records.
#pragma once

#include <string>

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

/// The bytes of a TensorProto.
std::string export_onnx_tensor(const NamedTensor& tensor);

/// The bytes of a ModelProto, with the constants that its nodes use. The nodes are as they were
/// imported, and have no nested graphs.
std::string export_onnx(const Model& model, const TensorFactory& memory);

}  // namespace tare::internal
