// Puts the nodes of an ONNX graph in an order that can run, since some converters write another.
#pragma once

#include <string>
#include <vector>

#include "core/base/function_ref.h"
#include "onnx.pb.h"

namespace tare::internal {

/// The file's order, but with each node moved up before the first that reads it, itself or in a
/// nested graph. Nobody waits for a value that `is_given` accepts, or that no node makes. A cycle
/// is an error.
std::vector<const tare_onnx::Node*> in_running_order(
    const google::protobuf::RepeatedPtrField<tare_onnx::Node>& nodes,
    FunctionRef<bool(const std::string&)> is_given);

}  // namespace tare::internal
