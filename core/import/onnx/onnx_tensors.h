// Turns the outline of an ONNX tensor into a Constant that can read its elements.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "core/base/file.h"
#include "core/graph/constant.h"
#include "onnx.pb.h"

namespace tare::internal {

class OnnxTensors {
 public:
  explicit OnnxTensors(std::shared_ptr<const File> file) : file_(std::move(file)) {}

  /// Checks the tensor's size against the bytes that are there for it.
  ConstantPointer constant(const tare_onnx::Tensor& tensor);

  /// The same for a node's attribute, which may be read after the caller's bytes have gone.
  ConstantPointer lasting_constant(const tare_onnx::Tensor& tensor);

  /// Of the tensors so far, as the model spells them.
  std::vector<std::string> external_locations() const;
  /// The model's own file, and then those.
  std::vector<OpenFile> files() const;

 private:
  OpenFile external_file_of(const tare_onnx::Tensor& tensor);

  std::shared_ptr<const File> file_;
  std::map<std::string, OpenFile> external_files_;
};

}  // namespace tare::internal
