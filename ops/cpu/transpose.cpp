#include "ops/cpu/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/transpose.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

constexpr int64_t side = lanes >= 4 ? 4 : 1;

HWY_INLINE void transpose_square(const float* in, int64_t in_stride, float* out,
                                 [[maybe_unused]] int64_t out_stride) {
#if HWY_TARGET == HWY_SCALAR
  static_cast<void>(in_stride);
  *out = *in;
#else
  const hn::Full128<float> four;
  const auto a = hn::LoadU(four, in);
  const auto b = hn::LoadU(four, in + in_stride);
  const auto c = hn::LoadU(four, in + 2 * in_stride);
  const auto d = hn::LoadU(four, in + 3 * in_stride);
  const auto low_ac = hn::InterleaveLower(four, a, c);
  const auto low_bd = hn::InterleaveLower(four, b, d);
  const auto high_ac = hn::InterleaveUpper(four, a, c);
  const auto high_bd = hn::InterleaveUpper(four, b, d);
  hn::StoreU(hn::InterleaveLower(four, low_ac, low_bd), four, out);
  hn::StoreU(hn::InterleaveUpper(four, low_ac, low_bd), four, out + out_stride);
  hn::StoreU(hn::InterleaveLower(four, high_ac, high_bd), four, out + 2 * out_stride);
  hn::StoreU(hn::InterleaveUpper(four, high_ac, high_bd), four, out + 3 * out_stride);
#endif
}

void transpose(const float* in, int64_t in_stride, int64_t rows, int64_t columns, float* out,
               int64_t out_stride) {
  if (rows < side || columns < side) {
    // A picture's three planes are the common case.
    int64_t done = 0;
    for (; rows == 3 && out_stride == 3 && done + lanes <= columns; done += lanes) {
      hn::StoreInterleaved3(load(in + done), load(in + in_stride + done),
                            load(in + 2 * in_stride + done), tag, out + 3 * done);
    }
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = done; column < columns; ++column) {
        out[column * out_stride + row] = in[row * in_stride + column];
      }
    }
    return;
  }
  // Bands are a cache line of the destination wide. The last square overlaps the one before it.
  constexpr int64_t band = 16;
  for (int64_t first = 0; first < rows; first += band) {
    for (int64_t next_column = 0; next_column < columns; next_column += side) {
      const int64_t column = std::min(next_column, columns - side);
      for (int64_t next_row = first; next_row < std::min(first + band, rows); next_row += side) {
        const int64_t row = std::min(next_row, rows - side);
        transpose_square(in + row * in_stride + column, in_stride, out + column * out_stride + row,
                         out_stride);
      }
    }
  }
}

HWY_FLATTEN void copy_rows(const float* in, int64_t in_stride, int64_t rows, int64_t columns,
                           float* out, int64_t out_stride) {
  for (int64_t row = 0; row < rows; ++row, in += in_stride, out += out_stride) {
    for_each_part(columns, [&](int64_t at, int64_t left)
                               HWY_ATTR { store(load(in + at, left), out + at, left); });
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(transpose);
HWY_EXPORT(copy_rows);

void copy_rows(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
               float* destination, int64_t destination_stride) {
  HWY_DYNAMIC_DISPATCH(copy_rows)
  (source, source_stride, rows, columns, destination, destination_stride);
}

void transpose(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
               float* destination, int64_t destination_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)
  (source, source_stride, rows, columns, destination, destination_stride);
}

}  // namespace tare::internal
#endif
