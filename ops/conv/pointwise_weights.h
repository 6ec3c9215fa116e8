// The weights of a 1x1 Conv as the right-hand matrix of a product on the CPU.
#pragma once

#include "ops/cpu/packed_matrix.h"

namespace tare::internal {

/// The input must be constant. Gives its slot.
inline size_t pack_pointwise(Preparation& preparation, size_t input) {
  const Shape& shape = preparation.constant(input)->shape;
  const PackedLayout layout(shape[1], shape[0]);
  return preparation.pack(input, "pointwise, " + name_of_gemm_tile(), DataType::float32,
                          layout.size(), [&](const Tensor& raw, Tensor& packed) {
                            layout.pack({elements<float>(raw), 1, layout.depth()},
                                        elements<float>(packed), preparation.threads());
                          });
}

}  // namespace tare::internal
