// Holds sequences and optionals to the operators that take them. To any other they would look like
// empty tensors.
#include "core/graph/containers.h"
#include "core/op/schema.h"
#include "core/passes/passes.h"

namespace tare::internal {
namespace {

void expect_tensors(const Model& model, std::span<const ValueId> ids) {
  for (const ValueId id : ids) {
    const Value& value = model.values[id];
    TARE_CHECK_MODEL(value.container == Container(), "expected '{}' to be a tensor, but it is {}",
                     value.name, describe(value.container));
  }
}

void check_containers_of(const Model& model, const Node& node) {
  const Schema& schema = schema_of(node);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueId id = node.inputs[index];
    const unsigned flags = schema.input_flags(index);
    if (id == no_value || (flags & is::any_container) != 0) {
      continue;
    }
    if ((flags & is::sequence) == 0) {
      expect_tensors(model, {&id, 1});
      continue;
    }
    const Value& value = model.values[id];
    TARE_CHECK_MODEL(value.container.is_sequence, "expected '{}' to be a sequence, but it is {}",
                     value.name, describe(value.container));
  }
  for (const Graph& body : node.bodies) {
    if (node.op == "Loop") {
      expect_tensors(model, std::span(body.outputs).first(1));
      expect_tensors(model, std::span(body.outputs).subspan(body.inputs.size() - 1));
    } else if (node.op != "If") {
      expect_tensors(model, body.outputs);
    }
  }
}

}  // namespace

void check_containers(Model& model) {
  for_each_node(model.graph, [&](const Node& node) {
    try {
      check_containers_of(model, node);
    } catch (...) {
      rethrow_within(node.label());
    }
  });
  for (size_t index = 0; index < model.outputs.size(); ++index) {
    Port& port = model.outputs[index];
    const Container computed = model.values[model.graph.outputs[index]].container;
    TARE_CHECK_MODEL(!computed.is_sequence,
                     "the output '{}' is declared as a tensor, but computed as a sequence",
                     port.name);
    port.is_optional = port.is_optional || computed.is_optional;
  }
}

}  // namespace tare::internal
