// Optionals. Their shapes say whether they hold anything, so lowering knows, and plans stay exact.
#include "core/graph/containers.h"
#include "core/op/engine.h"
#include "ops/sequence/container_schemas.h"

namespace tare::internal {
namespace {

void optional_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  Value& result = model.values[node.outputs[0]];
  if (node.input(0) != no_value) {
    const Value& content = model.values[node.inputs[0]];
    TARE_CHECK_SUPPORTED(!content.container.is_optional, "an optional cannot hold an optional");
    result.type = content.type;
    result.container = {content.container.is_sequence, true};
    return;
  }
  // The importer writes a type as its elements' number, and 1 if it is a sequence.
  const std::span declared = node.integers("type");
  TARE_CHECK_MODEL(declared.size() == 2, "expected an input, or the attribute 'type'");
  result.type = data_type_from_onnx(declared[0]);
  result.container = {declared[1] != 0, true};
}

void expand_optional(Expander& e) {
  const Value result = e.value(e.node().outputs[0]);
  e.give(0, e.has(0) ? as_container(e, e.input(0), result.container)
                     : empty_container(e, result.type, result.container));
}

void content_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  const Value& optional = model.values[node.inputs[0]];
  Value& result = model.values[node.outputs[0]];
  result.type = optional.type;
  result.container = {.is_sequence = optional.container.is_sequence};
}

Shape content_shape(const Node& /*node*/, Inputs inputs) {
  TARE_CHECK(!is_nothing(inputs[0]), "the optional holds nothing");
  return inputs[0].shape();
}

class HasElementKernel final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    const bool has_element = shapes.inputs().has(0) && !is_nothing(shapes.input(0));
    return {[has_element](KernelContext& context) {
      *elements<bool>(context.output(0)) = has_element;
    }};
  }
};

TARE_OP(Optional)
    .since(15)
    .input("input", is::any_container | is::optional)
    .attributes<Integers>({"type"})
    .types(optional_type)
    .expands(expand_optional)
    .keeps_halves();

TARE_OP(OptionalGetElement)
    .since(15)
    .input("input", is::any_container)
    .types(content_type)
    .shape(content_shape)
    .view();

TARE_OP(OptionalHasElement)
    .since(15)
    .input("input", is::any_container | only_for_its_shape | is::optional)
    .outputs({DataType::boolean})
    .shape([](const Node& /*node*/, Inputs /*inputs*/) { return Shape(); });
TARE_KERNEL(OptionalHasElement, cpu, HasElementKernel).anywhere();

}  // namespace
}  // namespace tare::internal
