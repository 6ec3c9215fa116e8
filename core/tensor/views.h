// Ways to look at a tensor without copying it.
#pragma once

#include <cstring>
#include <vector>

#include "core/tensor/element_types.h"
#include "core/tensor/small_types.h"
#include "tare/tensor.h"

namespace tare::internal {

/// A type and a shape with no data behind them, for shape rules.
inline Tensor placeholder(DataType type, const Shape& shape) { return {type, shape, nullptr}; }

inline bool is_present(const Tensor& tensor) { return tensor.type() != DataType::undefined; }

/// False for a placeholder, unless it is empty.
inline bool has_values(const Tensor& tensor) {
  return is_present(tensor) && (tensor.data() != nullptr || tensor.element_count() == 0);
}

/// Without its owner, so that it is never written in place or handed back, and keeps nothing alive.
Tensor borrow(const Tensor& tensor);

/// The tensor's bytes from element `offset` on, under another shape.
Tensor view_as(const Tensor& tensor, const Shape& shape, Layout layout = Layout::row_major,
               int64_t offset = 0);

/// The elements as T, unchecked: for kernels, whose types were checked at load.
template <typename T>
const T* elements(const Tensor& tensor) {
  return static_cast<const T*>(tensor.data());
}
template <typename T>
T* elements(Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

/// One element of any type, converted.
template <typename T>
T element_as(const Tensor& tensor, int64_t index) {
  if (is_small(tensor.type())) {
    return convert<T>(SmallType(tensor.type()).decode(elements<uint8_t>(tensor)[index]));
  }
  T value{};
  AllTypes::visit(tensor.type(),
                  [&]<typename Stored>() { value = convert<T>(elements<Stored>(tensor)[index]); });
  return value;
}

/// Stores one element of any type, converted.
template <typename T>
void set_element(Tensor& tensor, int64_t index, T value) {
  if (is_small(tensor.type())) {
    elements<uint8_t>(tensor)[index] = SmallType(tensor.type()).encode(convert<float>(value));
    return;
  }
  AllTypes::visit(tensor.type(), [&]<typename Stored>() {
    elements<Stored>(tensor)[index] = convert<Stored>(value);
  });
}

/// The only element, converted.
template <typename T>
T scalar_as(const Tensor& tensor) {
  TARE_CHECK(tensor.element_count() == 1, "expected a single value, but got the shape {}",
             tensor.shape().to_string());
  return element_as<T>(tensor, 0);
}

/// The elements of a small int32 or int64 tensor, such as a shape or a list of axes.
std::vector<int64_t> read_integers(const Tensor& tensor);

/// As in "float32 [1, 3]".
std::string describe(const Tensor& tensor);

/// memcpy that accepts the null data of empty tensors.
inline void copy_bytes(const void* source, uint64_t bytes, void* destination) {
  if (bytes > 0) {
    std::memcpy(destination, source, bytes);
  }
}

}  // namespace tare::internal
