#include "ops/sequence/container_schemas.h"

#include "core/graph/containers.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

void as_container_type(Model& model, const Node& node,
                       FunctionRef<void(const Graph&)> /*check_body*/) {
  Value& result = model.values[node.outputs[0]];
  result.type = model.values[node.inputs[0]].type;
  result.container = {node.flag("sequence"), node.flag("optional")};
}

TARE_SCHEMA = SchemaBuilder("tare.AsContainer")
                  .input("input", is::any_container)
                  .attributes<int64_t>({"sequence", "optional"})
                  .types(as_container_type)
                  .shape(same_as_input)
                  .view();

}  // namespace

void gives_a_sequence(Model& model, const Node& node,
                      FunctionRef<void(const Graph&)> /*check_body*/) {
  Value& result = model.values[node.outputs[0]];
  result.type = model.values[node.inputs[0]].type;
  result.container = {.is_sequence = true};
}

ValueId empty_container(Expander& e, DataType type, Container container) {
  const Shape shape = container.is_optional ? shape_of_nothing() : Shape{0};
  return as_container(e, e.add_constant(make_constant(placeholder(type, shape))), container);
}

ValueId as_container(Expander& e, ValueId value, Container container) {
  return e.add(
      "tare.AsContainer", {value},
      {{"sequence", int64_t{container.is_sequence}}, {"optional", int64_t{container.is_optional}}});
}

}  // namespace tare::internal
