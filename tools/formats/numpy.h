// NumPy's .npy and .npz files.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "core/base/file.h"
#include "core/import/onnx/onnx_import.h"

namespace tare::internal {

inline constexpr std::string_view npy_signature = "\x93NUMPY";
inline constexpr std::string_view zip_signature = "PK\3\4";

/// Takes either byte order and either axis order.
Tensor read_npy(const File& file, const TensorFactory& memory);
std::vector<NamedTensor> read_npz(const File& file, const TensorFactory& memory);

/// bfloat16, which NumPy lacks, is written as float32.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tare::internal
