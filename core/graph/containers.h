// How sequences and optionals pass for tensors, within a model and at its edges.
#pragma once

#include <string>
#include <string_view>

#include "core/graph/model.h"

namespace tare::internal {

/// An optional that holds something is that thing. One that holds nothing has this shape.
inline Shape shape_of_nothing() { return Shape(std::array<int64_t, Shape::max_rank>{}); }

inline bool is_nothing(const Tensor& tensor) { return tensor.shape() == shape_of_nothing(); }

/// As in "an optional sequence".
std::string_view describe(Container container);

/// At a model's edge a sequence is two tensors. The first has the elements of all its tensors, end
/// to end. The second has a row of sizes for each, which -1 fills up to the highest rank.
struct FlatSequence {
  Tensor elements;
  Tensor shapes;
};

/// The port of that second tensor, which follows the sequence's own.
Port shapes_port(const Port& sequence);

/// On the host.
Tensor table_of_shapes(std::span<const Tensor> tensors, const TensorFactory& memory);
/// Visits each tensor as a view. It is an error if the shapes do not account for the elements.
void for_each_tensor(const FlatSequence& sequence, FunctionRef<void(const Tensor&)> visit);

/// For tensors on the host, all of `type`.
FlatSequence flattened(DataType type, std::span<const Tensor> tensors, const TensorFactory& memory);

}  // namespace tare::internal
