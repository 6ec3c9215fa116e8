// What tare.UnpackBits means, and its kernel on the CPU.
#include "ops/small_weights/unpack_bits.h"

#include "core/graph/small_weights.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape unpacked_shape(const Node& node, Inputs inputs) {
  const int bits = integer_bits(node, 0);
  const int64_t length = node.required("length");
  Shape shape = inputs[0].shape();
  TARE_CHECK(shape.rank() > 0 && shape[shape.rank() - 1] == ceil_divide(length, 8 / bits),
             "expected rows of {} integers of {} bits, but got bytes of shape {}", length, bits,
             shape.to_string());
  shape[shape.rank() - 1] = length;
  return shape;
}

void unpacked_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type =
      node.flag("centres") ? DataType::int8 : model.values[node.inputs[0]].type;
}

TARE_SCHEMA = SchemaBuilder(small_weights::unpack)
                  .since(0)
                  .input("bytes")
                  .attributes<int64_t>({"bits", "length", "centres"})
                  .types(unpacked_type)
                  .shape(unpacked_shape);
TARE_ENGINE =
    EngineBuilder(small_weights::unpack, DeviceKind::cpu, create_kernel<UnpackBitsKernel<OnCpu>>)
        .types(ByteTypes::values);

}  // namespace
}  // namespace tare::internal
