#include "ops/cpu/remap.h"

#include <algorithm>

#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// For each position along an axis, its offset in the input, or -1.
using Table = std::span<const int64_t>;

struct Tables {
  /// Outermost first, and at least one. The innermost axes that map to themselves are left out.
  std::array<Table, Shape::max_rank> axes;
  int rank = 0;
  /// The elements in those innermost axes.
  int64_t block = 1;
};

Tables tabulate(KernelContext& context, FunctionRef<int64_t(int, int64_t)> source_of) {
  const Tensor& input = context.input(0);
  const Shape& shape = context.output(0).shape();
  const Strides strides = strides_of(input.shape(), input.layout());
  Tables tables;
  for (int place = 0; place < shape.rank(); ++place) {
    const int axis = axis_in_memory(input.layout(), place);
    auto* table = context.scratch<int64_t>(shape[axis]);
    bool unchanged = shape[axis] == input.shape()[axis];
    for (int64_t position = 0; position < shape[axis]; ++position) {
      const int64_t source = source_of(axis, position);
      table[position] = source < 0 ? -1 : source * strides[axis];
      unchanged = unchanged && source == position;
    }
    tables.axes[place] = Table(table, shape[axis]);
    if (place == 0 || !unchanged) {
      tables.rank = place + 1;
      tables.block = 1;
    } else {
      tables.block *= shape[axis];
    }
  }
  return tables;
}

template <typename T>
void remap_row(const Tables& tables, int64_t row, const T* input, T filler, T* output) {
  int64_t base = 0;
  for (int place = tables.rank - 2; place >= 0 && base >= 0; --place) {
    const Table table = tables.axes[place];
    const int64_t offset = table[row % std::ssize(table)];
    base = offset < 0 ? -1 : base + offset;
    row /= std::ssize(table);
  }
  const int64_t block = tables.block;
  for (const int64_t offset : tables.axes[tables.rank - 1]) {
    if (base < 0 || offset < 0) {
      output = std::fill_n(output, block, filler);
    } else if (block == 1) {
      *output++ = input[base + offset];
    } else {
      output = std::copy_n(input + base + offset, block, output);
    }
  }
}

}  // namespace

uint64_t remap_scratch_bytes(const KernelShapes& shapes) {
  uint64_t bytes = 0;
  for (const int64_t size : shapes.output(0).shape()) {
    bytes += scratch_for<int64_t>(size);
  }
  return bytes;
}

void remap(KernelContext& context, FunctionRef<int64_t(int, int64_t)> source_of,
           const void* filler) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  if (output.shape().rank() == 0) {
    copy_bytes(input.data(), input.byte_count(), output.data());
    return;
  }
  const Tables tables = tabulate(context, source_of);
  const int64_t length = std::ssize(tables.axes[tables.rank - 1]) * tables.block;
  visit_by_size(output.type(), [&]<typename T>() {
    const T value = filler != nullptr ? *static_cast<const T*>(filler) : T{};
    context.threads().for_ranges(
        output.element_count() / length, length, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            remap_row(tables, row, elements<T>(input), value, elements<T>(output) + row * length);
          }
        });
  });
}

}  // namespace tare::internal
