// A constant from the few numbers that an attribute holds.
#pragma once

#include <vector>

#include "core/graph/constant.h"
#include "core/tensor/views.h"

namespace tare::internal {

template <typename T>
ConstantPointer list_constant(std::vector<T> values, const Shape& shape) {
  const auto load = [values = std::move(values), shape](const TensorFactory& memory) {
    Tensor tensor = memory.make(data_type_of<T>, shape);
    copy_bytes(values.data(), tensor.byte_count(), tensor.data());
    return tensor;
  };
  return std::make_shared<const Constant>(Constant{data_type_of<T>, shape, load});
}

}  // namespace tare::internal
