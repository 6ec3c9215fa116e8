#include "core/graph/ports.h"

#include <algorithm>

#include "core/base/check.h"
#include "core/base/join.h"

namespace tare::internal {

const Port& input_named(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.inputs, name, &Port::name);
  TARE_CHECK(found != model.inputs.end(), "the model has no input named '{}'; it takes: {}", name,
             join(model.inputs, &Port::name));
  return *found;
}

void check_input(const Port& port, DataType type, const Shape& shape) {
  const auto fits = [](const Dimension& dimension, int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  TARE_CHECK(type == port.type && (!port.shape || std::ranges::equal(*port.shape, shape, fits)),
             "input '{}': expected {}, but got {} {}", port.name, describe(port), name_of(type),
             shape.to_string());
}

void check_shapes(const Model& model, const ShapeMap& shapes) {
  for_each_given(model, shapes,
                 [](const Port& port, const Shape& shape) { check_input(port, port.type, shape); });
}

ShapeMap shapes_of(const TensorMap& tensors) {
  ShapeMap shapes;
  for (const auto& [name, tensor] : tensors) {
    shapes[name] = tensor.shape();
  }
  return shapes;
}

ShapeMap with_single_samples(const Model& model, ShapeMap shapes) {
  for (const Port& port : model.inputs) {
    if (const std::optional<Shape> shape = single_sample_shape(port); shape && !port.has_default) {
      shapes.emplace(port.name, *shape);
    }
  }
  return shapes;
}

ShapeMap all_input_shapes(const Model& model, const ShapeMap& shapes) {
  check_shapes(model, shapes);
  ShapeMap all = with_single_samples(model, shapes);
  for (const Port& port : model.inputs) {
    TARE_CHECK(port.has_default || all.contains(port.name),
               "the input '{}' is {}; give a file, or its sizes with --shape {}=AxBx...", port.name,
               describe(port), port.name);
  }
  return all;
}

}  // namespace tare::internal
