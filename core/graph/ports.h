// Checks what a caller gives against the inputs and outputs that a model declares.
#pragma once

#include <string_view>

#include "core/graph/model.h"

namespace tare::internal {

/// It is an error, which lists the inputs, if the model has none of that name.
const Port& input_named(const Model& model, std::string_view name);

/// The same, for an output's position.
size_t output_named(const Model& model, std::string_view name);
/// Makes these the model's only outputs. The nodes of the others stay, as dead code.
void choose_outputs(Model& model, std::span<const std::string> names);

/// Checks the type, the rank and every fixed size.
void check_input(const Port& port, DataType type, const Shape& shape);
/// Gives `visit` each input that `by_name` has an entry for, and that entry. Any other entry is an
/// error. It is quick with thousands of inputs, as in a model that takes its weights that way.
template <typename Map, typename Visit>
void for_each_given(const Model& model, Map& by_name, const Visit& visit) {
  size_t visited = 0;
  for (const Port& port : model.inputs) {
    if (const auto given = by_name.find(port.name); given != by_name.end()) {
      visit(port, given->second);
      ++visited;
    }
  }
  for (auto entry = by_name.begin(); visited < by_name.size() && entry != by_name.end(); ++entry) {
    input_named(model, entry->first);
  }
}

void check_shapes(const Model& model, const ShapeMap& shapes);

ShapeMap shapes_of(const TensorMap& tensors);
/// Adds the shape of one sample for each input that has no shape and no default, if the model
/// says enough.
ShapeMap with_single_samples(const Model& model, ShapeMap shapes);
/// The same, checked, and it is an error if the model does not.
ShapeMap all_input_shapes(const Model& model, const ShapeMap& shapes);

}  // namespace tare::internal
