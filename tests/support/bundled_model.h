// The bundled Mask R-CNN and its recorded pictures.
#pragma once

#include "core/import/onnx/onnx_import.h"
#include "core/memory/allocator_registry.h"

namespace tare::internal {

inline constexpr const char* bundled_model = TARE_SOURCE_DIR "/models/shapes";

inline TensorMap bundled_inputs(int picture) {
  const auto file = std::make_shared<const File>(std::string(bundled_model) + "/test_data_set_" +
                                                 std::to_string(picture) + "/input_0.pb");
  return {{"image", read_onnx_tensor(file, {host_memory().allocator, Purpose::transfer}).tensor}};
}

}  // namespace tare::internal
