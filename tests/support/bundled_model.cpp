#include "tests/support/bundled_model.h"

#include <cmath>

#include "core/device/host_memory.h"
#include "core/import/onnx/onnx_import.h"
#include "core/tensor/views.h"

namespace tare::internal {

std::filesystem::path build_folder() {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
}

std::filesystem::path models_folder() {
  return exists(build_folder() / "models") ? build_folder() / "models" : TARE_SOURCE_DIR "/models";
}

TensorMap recorded_tensors(const std::filesystem::path& model, int data_set,
                           const std::string& role) {
  TensorMap tensors;
  for (const auto& entry :
       std::filesystem::directory_iterator(model / fmt::format("test_data_set_{}", data_set))) {
    if (entry.path().filename().string().starts_with(role)) {
      const auto [name, tensor] = read_onnx_tensor(std::make_shared<const File>(entry.path()),
                                                   {host_memory().allocator, Purpose::output});
      tensors[name] = tensor;
    }
  }
  return tensors;
}

double distance_from_pytorch(const TensorMap& outputs, int picture) {
  double distance = 0;
  for (const auto& [name, expected] : recorded_tensors(bundled_model(), picture, "output")) {
    const Tensor& actual = outputs.at(name);
    if (actual.shape() != expected.shape()) {
      return INFINITY;
    }
    for (int64_t index = 0; index < actual.element_count(); ++index) {
      const double difference =
          std::abs(element_as<double>(actual, index) - element_as<double>(expected, index));
      distance = std::isnan(difference) ? INFINITY : std::max(distance, difference);
    }
  }
  return distance;
}

}  // namespace tare::internal
