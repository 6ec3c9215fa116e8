#include "core/passes/shape_arithmetic.h"

#include "core/base/byte_size.h"
#include "core/op/schema.h"
#include "core/passes/precision/policy.h"

namespace tare::internal {

std::set<const Node*> find_shape_arithmetic(const Model& model) {
  constexpr uint64_t most_bytes_of_a_constant = 64 * kibibyte;
  std::set<const Node*> nodes;
  std::set<ValueId> results;
  const auto follows_from_shapes = [&](ValueId id) {
    const ConstantPointer constant = model.constant(id);
    return id == no_value || results.contains(id) ||
           (constant && constant->byte_count() <= most_bytes_of_a_constant);
  };
  for_each_node(model.graph, [&](const Node& node) {
    const Schema& schema = schema_of(node);
    if (!schema.shape_rule || schema.is_random || node.is_overridden ||
        precision::kind_of(node) == precision::Kind::product) {
      return;
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if ((schema.input_flags(index) & is::shape_only) == 0 &&
          !follows_from_shapes(node.inputs[index])) {
        return;
      }
    }
    nodes.insert(&node);
    results.insert(node.outputs.begin(), node.outputs.end());
  });
  return nodes;
}

}  // namespace tare::internal
