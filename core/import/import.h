// Finds out what kind of model a path holds, and reads it.
#pragma once

#include <filesystem>

#include "core/graph/model.h"

namespace tare::internal {

/// `path` is a model file or a folder that holds one. Only the graph is read here; the model
/// keeps its files open, and each weight is read when its Constant is loaded.
Model import_model(const std::filesystem::path& path);

/// The same for a file that is open already, or in memory.
Model import_onnx_file(const std::shared_ptr<const File>& file);

struct ModelFile {
  std::filesystem::path path;
  /// What to call it in a case's folder.
  std::filesystem::path name;
};

/// All that a copy of the model needs.
std::vector<ModelFile> files_of_model(const std::filesystem::path& path);

}  // namespace tare::internal
