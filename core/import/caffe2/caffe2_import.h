// Reads a Caffe2 model, which is a pair of NetDefs, into the same graph as ONNX.
#pragma once

#include <memory>

#include "core/base/file.h"
#include "core/graph/model.h"

namespace tare::internal {

Model import_caffe2(const std::shared_ptr<const File>& init,
                    const std::shared_ptr<const File>& predict);

}  // namespace tare::internal
