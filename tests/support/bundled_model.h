// The bundled Mask R-CNN with its recorded pictures, and other files that tests need.
#pragma once

#include <filesystem>
#include <vector>

#include "tare/session.h"

namespace tare::internal {

/// The folder with bin/, lib/ and sim/: the build's, or a bundle's.
std::filesystem::path build_folder();
/// In a bundle if there is one, and else in the source tree.
std::filesystem::path models_folder();
inline std::filesystem::path bundled_model() { return models_folder() / "shapes"; }

inline constexpr int bundled_pictures = 5;

/// A case's tensors by name; `role` is "input" or "output".
TensorMap recorded_tensors(const std::filesystem::path& model, int data_set,
                           const std::string& role);
inline TensorMap bundled_inputs(int picture) {
  return recorded_tensors(bundled_model(), picture, "input");
}

/// The largest difference from PyTorch's answers, in the outputs' own units. It is infinite if a
/// shape differs or a value is NaN.
double distance_from_pytorch(const TensorMap& outputs, int picture);

}  // namespace tare::internal
