#include "ops/cpu/strided_copy.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/tensor/strided_walk.h"
#include "core/tensor/views.h"
#include "ops/cpu/transpose.h"

namespace tare::internal {
namespace {

/// The destination, then the source.
using Walk = StridedWalk<2>;

template <typename T>
void copy_runs(const Walk& walk, const T* source, T* destination, ThreadPool& threads) {
  const int64_t out_step = walk.axis(0).strides[0];
  const int64_t in_step = walk.axis(0).strides[1];
  const auto copy_run = [&](const Walk::Offsets& at, int64_t length) {
    T* out = destination + at[0];
    const T* in = source + at[1];
    if (out_step == 1 && in_step == 1) {
      std::copy_n(in, length, out);
    } else if (out_step == 1 && in_step == 0) {
      std::fill_n(out, length, T{*in});
    } else {
      for (int64_t index = 0; index < length; ++index) {
        out[index * out_step] = in[index * in_step];
      }
    }
  };
  threads.for_ranges(walk.element_count(), 1,
                     [&](int64_t begin, int64_t end) { walk.for_each_run(begin, end, copy_run); });
}

/// For four-byte elements where the source runs along `source_axis` and the destination along
/// axis 0: a batch of matrices, each cut into squares that stay in cache.
void copy_transposed(Walk walk, int source_axis, const float* source, float* destination,
                     ThreadPool& threads) {
  constexpr int64_t side = 64;
  const Walk::Axis columns = walk.take_axis(source_axis);
  const Walk::Axis rows = walk.take_axis(0);
  const int64_t across = ceil_divide(columns.size, side);
  const int64_t squares = across * ceil_divide(rows.size, side);
  const auto copy_square = [&](int64_t index) {
    const int64_t row = index % squares / across * side;
    const int64_t column = index % across * side;
    walk.for_each_element(index / squares, index / squares + 1, [&](const Walk::Offsets& at) {
      transpose(source + at[1] + row * rows.strides[1] + column, rows.strides[1],
                std::min(side, rows.size - row), std::min(side, columns.size - column),
                destination + at[0] + column * columns.strides[0] + row, columns.strides[0]);
    });
  };
  threads.for_ranges(walk.element_count() * squares, rows.size * columns.size / squares,
                     [&](int64_t begin, int64_t end) {
                       for (int64_t index = begin; index < end; ++index) {
                         copy_square(index);
                       }
                     });
}

}  // namespace

void copy_region(const Shape& shape, const Tensor& source, const Region& from, Tensor& destination,
                 const Region& to, ThreadPool& threads) {
  if (shape.element_count() == 0) {
    return;
  }
  const Walk walk(shape, {to.strides, from.strides});
  const Walk::Axis& inner = walk.axis(0);
  if (size_of(source.type()) == sizeof(float) && inner.strides[0] == 1 && inner.strides[1] > 1) {
    for (int axis = 1; axis < walk.rank(); ++axis) {
      if (walk.axis(axis).strides[1] == 1 && walk.axis(axis).size * inner.size >= 64) {
        copy_transposed(walk, axis, elements<float>(source) + from.offset,
                        elements<float>(destination) + to.offset, threads);
        return;
      }
    }
  }
  visit_by_size(source.type(), [&]<typename T>() {
    copy_runs(walk, elements<T>(source) + from.offset, elements<T>(destination) + to.offset,
              threads);
  });
}

void copy_tensor(const Tensor& source, Tensor& destination, ThreadPool& threads) {
  if (source.data() == destination.data()) {
    return;  // A kernel that runs in place.
  }
  copy_region(destination.shape(), source, {0, strides_within(source, destination.shape().rank())},
              destination, Region::whole(destination), threads);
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
