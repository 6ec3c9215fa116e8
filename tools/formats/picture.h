// PNG and JPEG files.
#pragma once

#include <filesystem>
#include <string_view>

#include "core/base/file.h"
#include "core/tensor/tensor_factory.h"

namespace tare::internal {

inline constexpr std::string_view png_signature = "\x89PNG";
inline constexpr std::string_view jpeg_signature = "\xFF\xD8\xFF";

// A picture is a uint8 tensor of shape [height, width, 3], in RGB. Transparency, gamma and colour
// profiles are ignored, as Pillow and torchvision ignore them.

Tensor read_png(const File& file, const TensorFactory& memory);
Tensor read_jpeg(const File& file, const TensorFactory& memory);
std::string encode_png(const Tensor& picture);
void write_png(const std::filesystem::path& path, const Tensor& picture);

}  // namespace tare::internal
