// A batch of channels-last float images, as the tuned kernels of every device see it.
#pragma once

#include <cstdint>

#include "core/tensor/views.h"

namespace tare::internal {

template <typename Pointer>
struct ImagesAt {
  Pointer data{};
  int64_t count = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  constexpr int64_t pixel_count() const { return count * height * width; }
  constexpr bool contains(int64_t y, int64_t x) const {
    return y >= 0 && y < height && x >= 0 && x < width;
  }
  constexpr int64_t offset(int64_t image, int64_t y, int64_t x) const {
    return ((image * height + y) * width + x) * channels;
  }
};

template <typename Element>
using Images = ImagesAt<Element*>;

template <typename Pointer>
ImagesAt<Pointer> images_at(Pointer data, const Shape& shape) {
  return {data, shape[0], shape[2], shape[3], shape[1]};
}

inline Images<const float> images_in(const Tensor& tensor) {
  return images_at(elements<float>(tensor), tensor.shape());
}

inline Images<float> images_in(Tensor& tensor) {
  return images_at(elements<float>(tensor), tensor.shape());
}

}  // namespace tare::internal
