// What a graph declares of its inputs and outputs, and the nodes at its edges that sequences need.
#pragma once

#include <string>

#include "core/graph/model.h"
#include "onnx.pb.h"

namespace tare::internal {

/// The shape of a sequence is that of its tensors.
Port read_port(const tare_onnx::ValueInfo& info);

/// An attribute's TypeProto, as its elements' number and then 1 for a sequence or 0 for a tensor.
Integers read_type_attribute(const std::string& bytes);

/// Gives each of the model's ports that is a sequence the two tensors that stand for it, and lets
/// an optional input be left out (see core/graph/containers.h).
void flatten_ports(Model& model);

}  // namespace tare::internal
