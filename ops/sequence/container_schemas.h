// What the schemas of sequences and optionals share.
#pragma once

#include "core/op/expander.h"

namespace tare::internal {

/// The type rule of an operator that gives a sequence, of its first input's type.
void gives_a_sequence(Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body);

/// A constant that stands for `container`: an empty sequence, or an optional that holds nothing.
ValueId empty_container(Expander& e, DataType type, Container container);
/// The same tensor or handle, as that kind of container.
ValueId as_container(Expander& e, ValueId value, Container container);

}  // namespace tare::internal
