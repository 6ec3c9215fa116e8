// Checks what a caller gives against the inputs that a model declares.
#pragma once

#include <string_view>

#include "core/graph/model.h"

namespace tare::internal {

/// It is an error, which lists the inputs, if the model has none of that name.
const Port& input_named(const Model& model, std::string_view name);

/// Checks the type, the rank and every fixed size.
void check_input(const Port& port, DataType type, const Shape& shape);

}  // namespace tare::internal
