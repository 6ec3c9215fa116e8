// What the operators that quantize mean, and their kernels on the CPU.
#include "ops/elementwise/quantize.h"

#include <algorithm>

#include "core/op/expander.h"
#include "ops/cpu/on_cpu.h"
#include "ops/small_types/small_forms.h"

namespace tare::internal {

ScaleMap::ScaleMap(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const Shape& scales = inputs[1].shape();
  const bool is_single = scales.element_count() == 1;
  TARE_CHECK(
      !inputs.has(2) || (is_single ? inputs[2].element_count() == 1 : inputs[2].shape() == scales),
      "the scales are {}, but the zero points {}", scales.to_string(),
      inputs[2].shape().to_string());
  if (is_single) {
    return;
  }
  const int axis = resolve_axis(node.attribute<int64_t>("axis", 1), x.rank());
  length = x[axis];
  inner = count_between(x, axis + 1, x.rank());
  block = node.attribute<int64_t>("block_size", 0);
  TARE_CHECK_MODEL(block >= 0, "block_size is {}", block);
  Shape expected{length};
  if (block > 0) {
    expected = x;
    expected[axis] = ceil_divide(length, block);
  }
  TARE_CHECK(scales == expected, "expected one scale, or scales of shape {}, but got {}",
             expected.to_string(), scales.to_string());
}

EngineBuilder in_any_layout(EngineBuilder engine) {
  const auto unless_one_scale = [](const EngineRequest& request) -> std::optional<std::string> {
    if (const Constant* scale = request.constant(1);
        scale != nullptr && scale->shape.element_count() == 1) {
      return std::nullopt;
    }
    return "takes only a single constant scale";
  };
  return engine.named("one_scale", 10)
      .unless(unless_one_scale)
      .layouts(Reads::any, Writes::like_input);
}

namespace {

Shape rescaled_shape(const Node& node, Inputs inputs) {
  static_cast<void>(ScaleMap(node, inputs));
  return inputs[0].shape();
}

DataType output_type(const Node& node, DataType fallback) {
  const auto number = node.attribute<int64_t>("output_dtype", 0);
  return number != 0 ? data_type_from_onnx(number) : fallback;
}

void quantized_type(Model& model, const Node& node,
                    FunctionRef<void(const Graph&)> /*check_body*/) {
  const bool has_zero = node.input(2) != no_value;
  const DataType zero = has_zero ? model.values[node.input(2)].type : DataType::uint8;
  const DataType type = output_type(node, zero);
  TARE_CHECK_MODEL(!has_zero || type == zero, "output_dtype is {}, but the zero point is {}",
                   name_of(type), name_of(zero));
  TARE_CHECK_SUPPORTED(
      is_small(type) || std::ranges::count(QuantizedTypes::values, type) > 0,
      "it quantizes to {}; expected integers of up to 16 bits, or floats of up to 8",
      name_of(type));
  TARE_CHECK_SUPPORTED(
      node.attribute<int64_t>("precision", 0) != static_cast<int64_t>(DataType::float64),
      "its precision is float64; expected float32 or less");
  model.values[node.outputs[0]].type = type;
}

void dequantized_type(Model& model, const Node& node,
                      FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type = output_type(node, model.values[node.inputs[1]].type);
}

/// The kernel gives float32 alone.
void cast_if_asked(Expander& e) {
  if (dequantize_small_types(e)) {
    return;
  }
  TARE_CHECK_MODEL(e.type_of_input(1) == DataType::float32, "expected scales of floats, but got {}",
                   name_of(e.type_of_input(1)));
  if (const DataType type = output_type(e.node(), DataType::float32); type != DataType::float32) {
    e.give(0,
           e.cast(e.add("DequantizeLinear", e.node().inputs, e.node().only({"axis", "block_size"})),
                  type));
  }
}

std::optional<Reach> rescaled_reach(const Node& node, Inputs inputs, const Shape& output,
                                    int axis) {
  const bool shares_scales =
      inputs[1].element_count() == 1 ||
      (inputs[1].shape().rank() == 1 &&
       resolve_axis(node.attribute<int64_t>("axis", 1), output.rank()) != axis);
  return shares_scales ? std::optional(Reach{{axis}}) : std::nullopt;
}

SchemaBuilder rescaling(std::string op) {
  return SchemaBuilder(std::move(op))
      .since(10)
      .input("x")
      .attributes<int64_t>({"axis", "block_size", "output_dtype"})
      .shape(rescaled_shape)
      .reaches(rescaled_reach);
}

TARE_SCHEMA = rescaling("QuantizeLinear")
                  .input("y_scale")
                  .input("y_zero_point", is::any_type | is::optional)
                  .attributes<int64_t>({"precision", "saturate"})
                  .types(quantized_type)
                  .canonicalises(quantize_to_small_types);
TARE_SCHEMA = rescaling("DequantizeLinear")
                  .input("x_scale", is::any_type)
                  .input("x_zero_point", is::optional)
                  .types(dequantized_type)
                  .canonicalises(cast_if_asked);

using QuantizeCpu = RescaleKernel<OnCpu, Quantize>;
using DequantizeCpu = RescaleKernel<OnCpu, Dequantize>;

TARE_KERNEL(QuantizeLinear, cpu, QuantizeCpu).types(Float32Type::values);
TARE_ENGINE =
    in_any_layout(EngineBuilder("QuantizeLinear", DeviceKind::cpu, create_kernel<QuantizeCpu>))
        .types(Float32Type::values);
TARE_KERNEL(DequantizeLinear, cpu, DequantizeCpu).types(DequantizedTypes::values);
TARE_ENGINE =
    in_any_layout(EngineBuilder("DequantizeLinear", DeviceKind::cpu, create_kernel<DequantizeCpu>))
        .types(DequantizedTypes::values);

}  // namespace
}  // namespace tare::internal
