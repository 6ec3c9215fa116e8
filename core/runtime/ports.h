// Checks what a caller gives against the inputs that a model declares.
#pragma once

#include <string_view>

#include "core/graph/model.h"

namespace tare::internal {

/// It is an error, which lists the inputs, if the model has none of that name.
const Port& input_named(const Model& model, std::string_view name);

/// Checks the type, the rank and every fixed size.
void check_input(const Port& port, DataType type, const Shape& shape);
void check_shapes(const Model& model, const ShapeMap& shapes);

ShapeMap shapes_of(const TensorMap& tensors);
/// Adds the shape of one sample for each input that has no shape and no default, if the model
/// says enough.
ShapeMap with_single_samples(const Model& model, ShapeMap shapes);
/// The same, checked, and it is an error if the model does not.
ShapeMap all_input_shapes(const Model& model, const ShapeMap& shapes);

}  // namespace tare::internal
