// Transposes a matrix of four-byte elements with SIMD.
#pragma once

#include <cstdint>

namespace tare::internal {

/// `rows` and `columns` are the source's; a stride is the distance from one row to the next.
void transpose(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
               float* destination, int64_t destination_stride);

/// Copies rows that may be short, for which memcpy would take longer to call than to run.
void copy_rows(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
               float* destination, int64_t destination_stride);

}  // namespace tare::internal
