// Turns a picture into the tensor that a model's input wants.
#pragma once

#include "core/tensor/tensor_factory.h"
#include "tare/session.h"
#include "tools/arguments.h"

namespace tare::internal {

/// Bilinear with antialiasing, as Pillow and torchvision resize.
Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width,
                      const TensorFactory& memory);

/// The port's declared shape decides the rank, where the channels go, and grey or colour.
Tensor picture_to_input(const Tensor& picture, const Port& port, const PictureArguments& arguments,
                        const TensorFactory& memory);

}  // namespace tare::internal
