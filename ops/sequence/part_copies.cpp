#include "ops/sequence/part_copies.h"

#include <algorithm>

#include "core/op/device_queue.h"
#include "ops/cpu/strided_copy.h"

namespace tare::internal {
namespace {

const TensorFactory& memory_on(bool is_host, KernelHost& host) {
  return is_host ? host.memory() : host.device()->memory();
}

/// Both tensors are on one side. A region's first stride is the one between its rows.
void copy_matrix(const Tensor& source, const BlockMove& move, Tensor& destination,
                 KernelHost& host) {
  if (is_on_host(destination)) {
    StridedCopy{move}(source, destination, host.threads());
    return;
  }
  const auto bytes = [&](int64_t count) { return count * size_of(move.type); };
  host.device()->stream().copy_rows(source.data(),
                                    {static_cast<uint64_t>(move.shape[0]),
                                     bytes(move.shape[1]),
                                     {bytes(move.from.offset), bytes(move.from.strides[0])},
                                     {bytes(move.to.offset), bytes(move.to.strides[0])}},
                                    destination.data());
}

}  // namespace

Tensor copy_of_part(const Tensor& whole, Columns columns, int64_t column, const Shape& shape,
                    KernelHost& host) {
  Tensor part = memory_on(is_on_host(whole), host).make(whole.type(), shape);
  if (part.element_count() > 0) {
    const int64_t width = part.element_count() / columns.rows;
    copy_matrix(
        whole,
        {whole.type(), {columns.rows, width}, {column, {columns.row_length, 1}}, {0, {width, 1}}},
        part, host);
  }
  return part;
}

Tensor joined_parts(std::span<const Tensor> parts, DataType type, const Shape& shape, int64_t rows,
                    KernelHost& host) {
  Tensor whole = memory_on(std::ranges::all_of(parts, is_on_host), host).make(type, shape);
  int64_t column = 0;
  for (const Tensor& part : parts) {
    if (part.element_count() > 0) {
      const int64_t width = part.element_count() / rows;
      copy_matrix(
          is_on_host(whole) ? part : host.device()->upload(part),
          {type, {rows, width}, {0, {width, 1}}, {column, {whole.element_count() / rows, 1}}},
          whole, host);
      column += width;
    }
  }
  return whole;
}

}  // namespace tare::internal
