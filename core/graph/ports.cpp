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

size_t output_named(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.outputs, name, &Port::name);
  TARE_CHECK(found != model.outputs.end(), "the model has no output named '{}'; it gives: {}", name,
             join(model.outputs, &Port::name));
  return found - model.outputs.begin();
}

void choose_outputs(Model& model, std::span<const std::string> names) {
  std::vector<Port> ports;
  std::vector<ValueId> values;
  for (const std::string& name : names) {
    TARE_CHECK(std::ranges::count(ports, name, &Port::name) == 0, "the output '{}' is chosen twice",
               name);
    const size_t index = output_named(model, name);
    ports.push_back(model.outputs[index]);
    values.push_back(model.graph.outputs[index]);
    if (ports.back().is_sequence) {
      ports.push_back(model.outputs[index + 1]);
      values.push_back(model.graph.outputs[index + 1]);
    }
  }
  model.outputs = std::move(ports);
  model.graph.outputs = std::move(values);
  model.graph.declared_shapes.clear();  // Only those of a body are read.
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
