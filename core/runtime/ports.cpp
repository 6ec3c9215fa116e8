#include "core/runtime/ports.h"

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

}  // namespace tare::internal
