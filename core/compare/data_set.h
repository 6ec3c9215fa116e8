// The files of ONNX's test layout: model.onnx beside test_data_set_N/{input,output}_K.pb.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

/// What `folder` holds by the name of `prefix`, a number and `suffix`, in the numbers' order.
std::vector<std::filesystem::path> numbered_paths(const std::filesystem::path& folder,
                                                  std::string_view prefix,
                                                  std::string_view suffix = {});

/// From the files ROLE_K.pb, with the names that they hold. The ports say which may be sequences
/// or optionals.
std::vector<NamedTensor> read_role(const std::filesystem::path& data_set, std::string_view role,
                                   std::span<const Port> ports = {});

// A tensor goes to the port that it names, or else to the one at its position.

TensorMap read_inputs(const std::filesystem::path& data_set, std::span<const Port> ports);
/// It is an error if there are none.
TensorMap read_outputs(const std::filesystem::path& data_set, std::span<const Port> ports);

}  // namespace tare::internal
