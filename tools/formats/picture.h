// PNG and JPEG files.
#pragma once

#include <string>
#include <string_view>

#include "core/base/file.h"
#include "core/tensor/tensor_factory.h"

namespace tare::internal {

inline constexpr std::string_view png_signature = "\x89PNG";
inline constexpr std::string_view jpeg_signature = "\xFF\xD8\xFF";
inline constexpr std::string_view exif_signature{"Exif\0\0", 6};

// A picture is a uint8 tensor of shape [height, width, 3], in RGB and upright. Transparency, gamma
// and colour profiles are ignored, as Pillow and torchvision ignore them.

Tensor read_png(const File& file, const TensorFactory& memory);
Tensor read_jpeg(const File& file, const TensorFactory& memory);
std::string encode_png(const Tensor& picture);

/// Throws if a picture of this size is past the limits.
void check_picture_size(int64_t height, int64_t width);

/// The picture as a viewer shows it. `exif` is what follows the signature, or empty.
Tensor turned_upright(const Tensor& picture, std::string_view exif, const TensorFactory& memory);

}  // namespace tare::internal
