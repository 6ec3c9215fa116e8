// Finds the files that an ONNX model keeps its weights in, and keeps the model from naming others.
#pragma once

#include <filesystem>
#include <string>

namespace tare::internal {

/// The real path of the file that `model` calls `location`. It is looked for beside the model and,
/// if that is a symbolic link, beside each link that leads to it and beside the real file. It is an
/// error if the file is missing, or lies under none of those folders once its links are followed.
std::filesystem::path find_external_data(const std::filesystem::path& model,
                                         const std::string& location);

}  // namespace tare::internal
