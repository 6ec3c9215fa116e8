// What tare.Encode and tare.Decode mean, and how ONNX's operators come to them.
#include "ops/small_types/recode.h"

#include "ops/cpu/on_cpu.h"
#include "ops/small_types/small_forms.h"

namespace tare::internal {
namespace {

DataType result_type(const Expander& e) { return e.value(e.node().outputs[0]).type; }

ValueId in_type(Expander& e, ValueId value, DataType from, DataType to) {
  return from == to ? value : e.cast(value, to);
}

/// `saturate` is for the floats of 8 bits. The integers saturate as `others_saturate` says.
ValueId encoded(Expander& e, std::vector<ValueId> inputs, bool others_saturate) {
  const DataType type = result_type(e);
  Attributes attributes = e.node().only({"axis", "block_size", "saturate", "round_mode"});
  attributes["to"] = static_cast<int64_t>(type);
  if (SmallType(type).is_integer()) {
    attributes["saturate"] = int64_t{others_saturate};
  }
  return e.add("tare.Encode", std::move(inputs), std::move(attributes));
}

Shape recoded_shape(const Node& node, Inputs inputs) {
  if (inputs.has(1)) {
    static_cast<void>(ScaleMap(node, inputs));
  }
  return inputs[0].shape();
}

void encoded_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  const DataType type = model.values[node.inputs[0]].type;
  TARE_CHECK_SUPPORTED(type == DataType::float32, "it takes floats, not {}", name_of(type));
  model.values[node.outputs[0]].type = data_type_from_onnx(node.required("to"));
}

SchemaBuilder recoding(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("x")
      .input("scale", is::any_type | is::optional)
      .input("zero_point", is::any_type | is::optional)
      .attributes<int64_t>({"axis", "block_size"})
      .shape(recoded_shape);
}

TARE_SCHEMA = recoding("tare.Encode")
                  .attributes<int64_t>({"to", "saturate"})
                  .attributes<std::string>({"round_mode"})
                  .types(encoded_type);
TARE_SCHEMA = recoding("tare.Decode").outputs({DataType::float32});

TARE_KERNEL(tare.Encode, cpu, RecodeKernel<OnCpu>);
TARE_KERNEL(tare.Decode, cpu, RecodeKernel<OnCpu>);

}  // namespace

void cast_small_types(Expander& e) {
  DataType from = e.type_of_input(0);
  const DataType to = result_type(e);
  ValueId value = e.input(0);
  if (!is_small(from) && !is_small(to)) {
    return;
  }
  if (from == to) {
    e.give(0, value);
    return;
  }
  if (is_small(from)) {
    // A negative integer wraps in an unsigned type, where a float would saturate.
    const DataType wider = SmallType(from).wider();
    value = in_type(e, e.add("tare.Decode", {value}), DataType::float32, wider);
    from = wider;
  }
  if (!is_small(to)) {
    e.give(0, in_type(e, value, from, to));
    return;
  }
  if (SmallType(to).is_integer() && !is_float(from)) {
    // Only its low bits count, and a float would lose those of a large one.
    value = in_type(e, value, from, DataType::uint8);
    from = DataType::uint8;
  }
  e.give(0, encoded(e, {in_type(e, value, from, DataType::float32)}, false));
}

void quantize_to_small_types(Expander& e) {
  if (is_small(result_type(e))) {
    e.give(0, encoded(e, e.node().inputs, true));
  }
}

bool dequantize_small_types(Expander& e) {
  const bool has_small_data = is_small(e.type_of_input(0));
  if (!has_small_data && !is_small(e.type_of_input(1))) {
    return false;
  }
  TARE_CHECK_MODEL(is_float(e.type_of_input(1)) || is_small(e.type_of_input(1)),
                   "expected scales of floats, but got {}", name_of(e.type_of_input(1)));
  const ValueId scale = in_type(e, e.input(1), e.type_of_input(1), DataType::float32);
  const ValueId wide =
      e.add(has_small_data ? "tare.Decode" : "DequantizeLinear", {e.input(0), scale, e.input(2)},
            e.node().only({"axis", "block_size"}));
  e.give(0, in_type(e, wide, DataType::float32, result_type(e)));
  return true;
}

}  // namespace tare::internal
