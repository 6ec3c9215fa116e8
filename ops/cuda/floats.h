// Pointers to floats of 32 or 16 bits, which kernels read and write as float32. The type is part of
// the pointer and not of the kernel, so any mix of types takes one kernel and no Cast. All threads
// take the same branch.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/op/kernel.h"
#include "core/tensor/floats.h"

namespace tare::internal::cuda {

template <typename Void>
struct FloatPointer {
  template <typename T>
  using Like = std::conditional_t<std::is_const_v<Void>, const T, T>;

  Void* address = nullptr;
  DataType type = DataType::float32;

  constexpr FloatPointer() = default;
  constexpr FloatPointer(Void* start, DataType stored) : address(start), type(stored) {}
  constexpr FloatPointer(Like<float>* start) : address(start) {}  // NOLINT(*-explicit-*)
  template <typename Other>
  constexpr FloatPointer(const FloatPointer<Other>& other)  // NOLINT(*-explicit-*)
      : address(other.address), type(other.type) {}

  constexpr explicit operator bool() const { return address != nullptr; }
  template <typename T>
  constexpr Like<T>* as() const {
    return static_cast<Like<T>*>(address);
  }
  constexpr FloatPointer operator+(int64_t count) const {
    return {as<std::byte>() + count * (is_half(type) ? 2 : 4), type};
  }
  constexpr void operator+=(int64_t count) { *this = *this + count; }
};

using FloatsIn = FloatPointer<const void>;
using FloatsOut = FloatPointer<void>;

inline FloatsIn floats_in(const Tensor& tensor) { return {tensor.data(), tensor.type()}; }
/// Null for an operand that is left out.
inline FloatsIn floats_in(const Tensor* tensor) {
  return tensor != nullptr ? floats_in(*tensor) : FloatsIn();
}
inline FloatsOut floats_out(Tensor& tensor) { return {tensor.data(), tensor.type()}; }

/// Keeps null as it is.
inline FloatsIn advanced(FloatsIn values, int64_t count) {
  return values ? values + count : values;
}

/// The room that `count` of them take in a kernel's scratch, and the next such part of it.
inline uint64_t scratch_for_floats(DataType type, int64_t count) {
  return is_half(type) ? scratch_for<Float16>(count) : scratch_for<float>(count);
}
inline FloatsOut scratch_floats(KernelContext& context, DataType type, int64_t count) {
  return {context.scratch<std::byte>(static_cast<int64_t>(scratch_for_floats(type, count))), type};
}

}  // namespace tare::internal::cuda
