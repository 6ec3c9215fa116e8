// The floating-point types, and copies of a host tensor in another of them.
#pragma once

#include "core/tensor/tensor_factory.h"

namespace tare::internal {

constexpr bool is_half(DataType type) {
  return type == DataType::float16 || type == DataType::bfloat16;
}

constexpr bool is_float(DataType type) {
  return is_half(type) || type == DataType::float32 || type == DataType::float64;
}

/// Of a 16-bit type. What rounds past it becomes infinite.
constexpr double largest_finite(DataType type) {
  return type == DataType::float16 ? 65504 : 0x1.FEp127;
}

/// It is an error unless the name is "float32", "float16" or "bfloat16".
DataType precision_named(std::string_view name);

/// Rounds to the nearest. Both types are floats, and the layout stays.
Tensor converted(const Tensor& tensor, DataType type, const TensorFactory& memory);

/// Among the finite elements; 0 if there are none.
double largest_magnitude(const Tensor& tensor);

}  // namespace tare::internal
