// What MaxPool and AveragePool mean.
#include "core/op/schema.h"
#include "ops/nn/window.h"

namespace tare::internal {
namespace {

Shape pool_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  return WindowAttributes(node).over(input).output_shape(input[0], input[1]);
}

SchemaBuilder pool(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("X")
      .attributes<std::string>({"auto_pad"})
      .attributes<int64_t>({"ceil_mode"})
      .attributes<Integers>({"dilations", "kernel_shape", "pads", "strides"})
      .shape(pool_shape);
}

TARE_SCHEMA = pool("MaxPool")
                  .outputs({DataType::undefined, DataType::int64})
                  .attributes<int64_t>({"storage_order"});
TARE_SCHEMA = pool("AveragePool").attributes<int64_t>({"count_include_pad"});

}  // namespace
}  // namespace tare::internal
