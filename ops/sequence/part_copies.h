// Copies between a tensor and its parts, on whichever side they lie.
#pragma once

#include <span>

#include "core/op/kernel.h"

namespace tare::internal {

/// A tensor as a matrix, of which each part takes the next few columns.
struct Columns {
  int64_t rows;
  int64_t row_length;
};

/// The part that starts at `column`, in memory of its own on the whole's side.
Tensor copy_of_part(const Tensor& whole, Columns columns, int64_t column, const Shape& shape,
                    KernelHost& host);

/// The whole lies on the device if any part does.
Tensor joined_parts(std::span<const Tensor> parts, DataType type, const Shape& shape, int64_t rows,
                    KernelHost& host);

}  // namespace tare::internal
