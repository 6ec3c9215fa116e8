// Stores a run's outputs as .npy files.
#pragma once

#include <span>
#include <string>

#include "tare/session.h"
#include "tools/formats/write_file.h"

namespace tare::internal {

/// Makes the folder and adds a file for each output, named after it as far as that is safe. Gives
/// their paths, which all lie directly in the folder. bfloat16 is stored as float32.
std::vector<std::string> add_output_files(FileBatch& batch, const std::filesystem::path& folder,
                                          std::span<const Port> ports,
                                          std::span<const Tensor> outputs);

}  // namespace tare::internal
