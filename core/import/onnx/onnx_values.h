// Reads the files of ONNX's test data that may hold a sequence or an optional.
#pragma once

#include <vector>

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

/// A TensorProto, or if the port is of that kind a SequenceProto or an OptionalProto. Those give
/// the tensors that stand for them (see core/graph/containers.h), under the names of their ports.
std::vector<NamedTensor> read_onnx_value(const std::shared_ptr<const File>& file, const Port& port,
                                         const TensorFactory& memory);

}  // namespace tare::internal
