// Turns a picture into the tensor that a model's input wants.
#pragma once

#include "core/tensor/tensor_factory.h"
#include "tare/session.h"
#include "tools/commands/arguments.h"

namespace tare::internal {

/// Bilinear with antialiasing, as Pillow and torchvision resize.
Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width,
                      const TensorFactory& memory);

/// The port's declared shape decides the rank, where the channels go, and grey or colour.
Tensor picture_to_input(const Tensor& picture, const Port& port, const PictureArguments& arguments,
                        const TensorFactory& memory);

/// For a model that takes "data" and "im_info", as Detectron's exports do: blue first, in 0 to 255,
/// and padded with zeros to a multiple of `divisor`. --mean and --std apply on that scale.
Tensor picture_to_detectron_data(const Tensor& picture, int64_t divisor,
                                 const PictureArguments& arguments, const TensorFactory& memory);

}  // namespace tare::internal
