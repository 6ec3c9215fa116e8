// Device memory that holds floats of 32 or 16 bits, as the simulated libraries read and write it.
#pragma once

#include <library_types.h>

#include <cstddef>

#include "core/tensor/half.h"

namespace cudasim {

/// It keeps 10 bits of the mantissa.
inline float rounded_to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

struct Floats {
  using Half = tare::internal::Float16;
  using Brain = tare::internal::BFloat16;

  const std::byte* start;
  cudaDataType type;

  Floats(const void* address, cudaDataType stored)
      : start(static_cast<const std::byte*>(address)), type(stored) {}

  size_t bytes(int64_t count) const { return count * (type == CUDA_R_32F ? 4 : 2); }

  float operator[](int64_t index) const {
    if (type == CUDA_R_32F) {
      return at<float>(index);
    }
    return type == CUDA_R_16F ? static_cast<float>(at<Half>(index))
                              : static_cast<float>(at<Brain>(index));
  }

  void set(int64_t index, float value) const {
    if (type == CUDA_R_32F) {
      at<float>(index) = value;
    } else if (type == CUDA_R_16F) {
      at<Half>(index) = Half(value);
    } else {
      at<Brain>(index) = Brain(value);
    }
  }

 private:
  template <typename T>
  T& at(int64_t index) const {
    return reinterpret_cast<T*>(const_cast<std::byte*>(start))[index];
  }
};

}  // namespace cudasim
