// What tare.TakeRows means. Only passes make it.
#include "ops/detection/padded_rows.h"

#include "core/op/schema.h"

namespace tare::internal {
namespace {

void taken_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  TARE_CHECK_MODEL(node.outputs.size() + 1 == node.inputs.size() &&
                       node.outputs.size() <= SetBytes::most_tensors,
                   "expected an output for each of up to {} padded inputs", SetBytes::most_tensors);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    model.values[node.outputs[index]].type = model.values[node.inputs[1 + index]].type;
  }
}

void all_are_taken(const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = inputs[1 + index].shape();
  }
}

TARE_SCHEMA = SchemaBuilder("tare.TakeRows")
                  .since(0)
                  .input("count", is::index)
                  .input("padded", is::any_type | is::repeated)
                  .repeated_outputs()
                  .types(taken_types)
                  .at_most(all_are_taken);

}  // namespace
}  // namespace tare::internal
