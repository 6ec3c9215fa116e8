// Reads ONNX models and tensors. No Protobuf type is seen from outside.
#pragma once

#include <memory>
#include <string>

#include "core/base/file.h"
#include "core/graph/model.h"

namespace tare::internal {

/// A later opset may change what an operator means, so it is refused.
inline constexpr int64_t newest_opset = 27;

Model import_onnx(const std::shared_ptr<const File>& file);

/// The files that hold a valid model's weights, relative to its folder.
std::vector<std::string> external_files_of(const std::shared_ptr<const File>& file);

/// Judges by content, and reads little of it.
bool looks_like_onnx_model(const File& file);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A TensorProto, as in ONNX's test data.
NamedTensor read_onnx_tensor(const std::shared_ptr<const File>& file, const TensorFactory& memory);

}  // namespace tare::internal
