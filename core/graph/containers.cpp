#include "core/graph/containers.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr int64_t no_axis = -1;

}  // namespace

std::string_view describe(Container container) {
  if (container.is_sequence) {
    return container.is_optional ? "an optional sequence" : "a sequence";
  }
  return container.is_optional ? "an optional tensor" : "a tensor";
}

Port shapes_port(const Port& sequence) {
  return {.name = sequence.name + ":shapes",
          .type = DataType::int64,
          .shape = std::vector<Dimension>{{{}, "length"}, {{}, "rank"}},
          .has_default = sequence.has_default};
}

Tensor table_of_shapes(std::span<const Tensor> tensors, const TensorFactory& memory) {
  int rank = 0;
  for (const Tensor& tensor : tensors) {
    rank = std::max(rank, tensor.shape().rank());
  }
  Tensor table = memory.make(DataType::int64, {std::ssize(tensors), rank});
  std::ranges::fill(table.values<int64_t>(), no_axis);
  for (size_t index = 0; index < tensors.size(); ++index) {
    std::ranges::copy(tensors[index].shape(), elements<int64_t>(table) + index * rank);
  }
  return table;
}

void for_each_tensor(const FlatSequence& sequence, FunctionRef<void(const Tensor&)> visit) {
  const int64_t total = sequence.elements.element_count();
  const int64_t rank = sequence.shapes.shape()[1];
  int64_t start = 0;
  for (int64_t index = 0; index < sequence.shapes.shape()[0]; ++index) {
    std::span sizes = sequence.shapes.values<int64_t>().subspan(index * rank, rank);
    while (!sizes.empty() && sizes.back() == no_axis) {
      sizes = sizes.first(sizes.size() - 1);
    }
    const Shape shape(sizes);
    TARE_CHECK(shape.element_count() <= total - start,
               "the sequence has {} elements, and its shapes need more", total);
    visit(view_as(sequence.elements, shape, Layout::row_major, start));
    start += shape.element_count();
  }
  TARE_CHECK(start == total, "the sequence has {} elements, but its shapes need {}", total, start);
}

FlatSequence flattened(DataType type, std::span<const Tensor> tensors,
                       const TensorFactory& memory) {
  int64_t total = 0;
  for (const Tensor& tensor : tensors) {
    TARE_CHECK(tensor.type() == type, "expected a sequence of {}, but it holds {}", name_of(type),
               describe(tensor));
    total = checked_add(total, tensor.element_count());
  }
  FlatSequence flat{memory.make(type, {total}), table_of_shapes(tensors, memory)};
  auto* next = elements<std::byte>(flat.elements);
  for (const Tensor& tensor : tensors) {
    copy_bytes(tensor.data(), tensor.byte_count(), next);
    next += tensor.byte_count();
  }
  return flat;
}

}  // namespace tare::internal
