// Packs the right factor of an integer product.
#pragma once

#include "ops/cpu/packed_matrix.h"
#include "ops/quantized/integer_gemm.h"

namespace tare::internal {

/// A matrix of bytes, whose rows go by tap and then by channel. Strides count elements.
struct ByteMatrix {
  Bytes values;
  int64_t taps;
  int64_t channel_stride;
  int64_t column_stride;
};

/// The panels, and then the sum of each column.
int64_t packed_size(const PackedBytes& layout);
void pack_bytes(const ByteMatrix& matrix, const PackedBytes& layout, int8_t* packed,
                ThreadPool& threads);
const int32_t* column_sums(const PackedBytes& layout, const int8_t* packed);

}  // namespace tare::internal
