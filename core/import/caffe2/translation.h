// Turns Caffe2's operators into ours, wherever they come from: a NetDef, or an ONNX file.
#pragma once

#include "core/graph/model.h"

namespace tare::internal::caffe2 {

/// ONNX's name for Caffe2's operators.
inline constexpr std::string_view domain = "org.pytorch._caffe2";
/// Of the ONNX nodes that they become.
inline constexpr int64_t translated_opset = 17;

/// Adds to `graph` the nodes that do what `source` does, whose `op` is Caffe2's bare name. One that
/// tare lacks stays as it is, under the domain, so that `tare info` can list it.
void translate(const Node& source, Model& model, Graph& graph);

}  // namespace tare::internal::caffe2
