#include "ops/cpu/strided_copy.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/tensor/views.h"
#include "ops/cpu/transpose.h"

namespace tare::internal {
namespace {

/// Of the squares that a transposed matrix is cut into, so that each stays in cache.
constexpr int64_t square_side = 64;

/// With few rows, the squares are wider.
int64_t square_width(int64_t rows) {
  return square_side * (square_side / std::min(rows, square_side));
}

/// The axis that the source runs along, if that makes a matrix worth transposing, or 0.
int transposed_axis(const BlockMove::Walk& walk) {
  const BlockMove::Walk::Axis& inner = walk.axis(0);
  if (inner.strides[0] == 1 && inner.strides[1] > 1) {
    for (int axis = 1; axis < walk.rank(); ++axis) {
      if (walk.axis(axis).strides[1] == 1 && walk.axis(axis).size * inner.size >= 64) {
        return axis;
      }
    }
  }
  return 0;
}

/// Elements as wide as a float have a SIMD loop.
template <typename T>
void transpose_square(const T* source, int64_t source_stride, int64_t rows, int64_t columns,
                      T* destination, int64_t destination_stride) {
  if constexpr (sizeof(T) == sizeof(float)) {
    transpose(reinterpret_cast<const float*>(source), source_stride, rows, columns,
              reinterpret_cast<float*>(destination), destination_stride);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        destination[column * destination_stride + row] = source[row * source_stride + column];
      }
    }
  }
}

}  // namespace

StridedCopy::StridedCopy(const BlockMove& move)
    : walk_(move.walk()),
      source_offset_(move.from.offset),
      destination_offset_(move.to.offset),
      pieces_(walk_.element_count()) {
  const int axis = transposed_axis(walk_);
  visit_by_size(move.type, [this, axis]<typename T>() {
    loop_ = axis == 0 ? &StridedCopy::copy_runs<T> : &StridedCopy::copy_squares<T>;
  });
  if (axis == 0) {
    return;
  }
  columns_ = walk_.take_axis(axis);
  rows_ = walk_.take_axis(0);
  const int64_t squares =
      ceil_divide(columns_.size, square_width(rows_.size)) * ceil_divide(rows_.size, square_side);
  pieces_ = walk_.element_count() * squares;
  piece_cost_ = rows_.size * columns_.size / squares;
}

void StridedCopy::operator()(const Tensor& source, Tensor& destination, ThreadPool& threads) const {
  if (source.data() != destination.data()) {
    threads.for_ranges(pieces_, piece_cost_, [&](int64_t begin, int64_t end) {
      (this->*loop_)(source, destination, begin, end);
    });
  }
}

template <typename T>
void StridedCopy::copy_runs(const Tensor& source, Tensor& destination, int64_t begin,
                            int64_t end) const {
  const T* first_in = elements<T>(source) + source_offset_;
  T* first_out = elements<T>(destination) + destination_offset_;
  const int64_t out_step = walk_.axis(0).strides[0];
  const int64_t in_step = walk_.axis(0).strides[1];
  walk_.for_each_run(begin, end, [&](const Walk::Offsets& at, int64_t length) {
    T* out = first_out + at[0];
    const T* in = first_in + at[1];
    if (out_step == 1 && in_step == 1) {
      std::copy_n(in, length, out);
    } else if (out_step == 1 && in_step == 0) {
      std::fill_n(out, length, T{*in});
    } else {
      for (int64_t index = 0; index < length; ++index) {
        out[index * out_step] = in[index * in_step];
      }
    }
  });
}

template <typename T>
void StridedCopy::copy_squares(const Tensor& source, Tensor& destination, int64_t begin,
                               int64_t end) const {
  const T* in = elements<T>(source) + source_offset_;
  T* out = elements<T>(destination) + destination_offset_;
  const int64_t width = square_width(rows_.size);
  const int64_t across = ceil_divide(columns_.size, width);
  const int64_t squares = across * ceil_divide(rows_.size, square_side);
  for (int64_t index = begin; index < end; ++index) {
    const int64_t row = index % squares / across * square_side;
    const int64_t column = index % across * width;
    walk_.for_each_element(index / squares, index / squares + 1, [&](const Walk::Offsets& at) {
      transpose_square(in + at[1] + row * rows_.strides[1] + column, rows_.strides[1],
                       std::min(square_side, rows_.size - row),
                       std::min(width, columns_.size - column),
                       out + at[0] + column * columns_.strides[0] + row, columns_.strides[0]);
    });
  }
}

void fill_tensor(const Tensor* value, Tensor& destination, ThreadPool& threads) {
  visit_by_size(destination.type(), [&]<typename T>() {
    const T filler = value != nullptr ? *elements<T>(*value) : T{};
    T* out = elements<T>(destination);
    threads.for_ranges(destination.element_count(), 1, [&](int64_t begin, int64_t end) {
      std::fill(out + begin, out + end, T{filler});
    });
  });
}

}  // namespace tare::internal
