// What BitCast means, and its kernel on the CPU.
#include "ops/small_types/bit_cast.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

void bit_cast_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  const DataType from = model.values[node.inputs[0]].type;
  const DataType to = data_type_from_onnx(node.required("to"));
  // Eight elements take as many bytes as one has bits.
  TARE_CHECK_MODEL(stored_bytes(from, 8) == stored_bytes(to, 8), "{} and {} differ in width",
                   name_of(from), name_of(to));
  model.values[node.outputs[0]].type = to;
}

TARE_OP(BitCast)
    .since(26)
    .input("input")
    .attributes<int64_t>({"to"})
    .types(bit_cast_type)
    .shape(same_as_input)
    .reaches(reach_elementwise);
TARE_KERNEL(BitCast, cpu, BitCastKernel<OnCpu>);

}  // namespace
}  // namespace tare::internal
