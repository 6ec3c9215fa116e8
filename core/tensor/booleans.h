// NumPy and C take any byte but 0 as true, while C++ leaves a bool undefined unless it is 0 or 1.
// So booleans are put right where they come in, and kernels can rely on them.
#pragma once

#include <algorithm>
#include <span>

#include "core/tensor/tensor_factory.h"
#include "core/tensor/views.h"

namespace tare::internal {

/// In place, on the host. A tensor of another type is left alone.
inline void normalise_booleans(Tensor& tensor) {
  if (tensor.type() == DataType::boolean) {
    for (uint8_t& byte : std::span(elements<uint8_t>(tensor), tensor.byte_count())) {
      byte = byte != 0 ? 1 : 0;
    }
  }
}

/// For a tensor on the host that may only be read: itself, or a copy if it needs putting right.
inline Tensor with_normal_booleans(const Tensor& tensor, const TensorFactory& memory) {
  if (tensor.type() != DataType::boolean ||
      std::ranges::all_of(std::span(elements<uint8_t>(tensor), tensor.byte_count()),
                          [](uint8_t byte) { return byte <= 1; })) {
    return tensor;
  }
  Tensor copy = memory.copy(tensor);
  normalise_booleans(copy);
  return copy;
}

}  // namespace tare::internal
