// ONNX Runtime's other quantized operators. Each is an operator on floats between DequantizeLinear
// and QuantizeLinear, so it is folded as those are wherever a file spells them out.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

constexpr std::string_view domain = "com.microsoft.";
constexpr std::string_view family = "com.microsoft.QLinear";

/// The input at that position, which its scale and its zero point follow.
ValueId dequantized(Expander& e, size_t input) {
  return e.add("DequantizeLinear", {e.input(input), e.input(input + 1), e.input(input + 2)});
}

/// Gives `real` as the result, with the scale at that position and the zero point after it.
void give_quantized(Expander& e, ValueId real, size_t input, DataType type) {
  e.give(0, e.add("QuantizeLinear", {real, e.input(input), e.input(input + 1)},
                  {{"output_dtype", static_cast<int64_t>(type)}}));
}

std::string float_operator(const Expander& e) { return e.node().op.substr(family.size()); }

void expand_unary(Expander& e) {
  TARE_CHECK_SUPPORTED(!e.node().flag("channels_last"),
                       "it is channels-last; save the model with ONNX Runtime's graph optimisation "
                       "at ORT_ENABLE_EXTENDED or below");
  Attributes attributes = e.node().attributes;
  attributes.erase("channels_last");
  attributes.erase("opset");
  const ValueId x = dequantized(e, 0);
  Node& part = e.add_node(float_operator(e), {x}, attributes, 1);
  // Softmax's meaning changed at opset 13, and ReduceMean's axes became an input at 18.
  part.opset = e.node().attribute<int64_t>("opset", 17);
  give_quantized(e, part.outputs[0], 3, e.type_of_input(0));
}

void expand_binary(Expander& e) {
  give_quantized(e, e.add(float_operator(e), {dequantized(e, 0), dequantized(e, 3)}), 6,
                 e.type_of_input(0));
}

void expand_quantized_where(Expander& e) {
  give_quantized(e, e.add("Where", {e.input(0), dequantized(e, 1), dequantized(e, 4)}), 7,
                 e.type_of_input(1));
}

void expand_quantized_concat(Expander& e) {
  const size_t count = e.node().inputs.size();
  TARE_CHECK_MODEL(count % 3 == 2, "expected a scale and a zero point after each input");
  std::vector<ValueId> parts;
  for (size_t input = 2; input < count; input += 3) {
    parts.push_back(dequantized(e, input));
  }
  give_quantized(e, e.add("Concat", parts, e.node().attributes), 0, e.type_of_input(1));
}

/// For the two that ONNX Runtime had before ONNX allowed their types.
void expand_as_in_onnx(Expander& e) {
  e.give(0, e.add(e.node().op.substr(domain.size()), e.node().inputs, e.node().attributes));
}

SchemaBuilder rescaling_as_in_onnx(std::string_view name) {
  return SchemaBuilder(fmt::format("{}{}", domain, name))
      .input("x")
      .input("scale", is::any_type)
      .input("zero_point", is::any_type | is::optional)
      .attributes<int64_t>({"axis"})
      .types([](Model& model, const Node& node, FunctionRef<void(const Graph&)> check_body) {
        schema_of({.op = node.op.substr(domain.size()), .opset = 21})
            .type_rule(model, node, check_body);
      })
      .expands(expand_as_in_onnx);
}

SchemaBuilder with_quantized_input(SchemaBuilder schema, const std::string& name) {
  return schema.input(name)
      .input(name + "_scale", is::any_type)
      .input(name + "_zero_point", is::optional);
}

SchemaBuilder with_quantized_result(SchemaBuilder schema, Expansion expansion) {
  return schema.input("Y_scale", is::any_type)
      .input("Y_zero_point", is::optional)
      .expands(expansion);
}

SchemaBuilder qlinear(std::string_view name) {
  return SchemaBuilder(fmt::format("{}{}", family, name));
}

SchemaBuilder of_one(std::string_view name) {
  return with_quantized_result(with_quantized_input(qlinear(name), "X"), expand_unary);
}

SchemaBuilder of_two(SchemaBuilder schema, Expansion expansion = expand_binary) {
  return with_quantized_result(
      with_quantized_input(with_quantized_input(std::move(schema), "A"), "B"), expansion);
}

TARE_SCHEMA = rescaling_as_in_onnx("QuantizeLinear");
TARE_SCHEMA = rescaling_as_in_onnx("DequantizeLinear");
TARE_SCHEMA = of_one("Sigmoid");
TARE_SCHEMA = of_one("LeakyRelu").attributes<float>({"alpha"});
TARE_SCHEMA = of_one("Softmax").attributes<int64_t>({"axis", "opset"});
TARE_SCHEMA = of_one("ReduceMean").attributes<Integers>({"axes"}).attributes<int64_t>({"keepdims"});
TARE_SCHEMA = of_one("GlobalAveragePool").attributes<int64_t>({"channels_last"});
TARE_SCHEMA = of_one("AveragePool")
                  .attributes<std::string>({"auto_pad"})
                  .attributes<int64_t>({"ceil_mode", "channels_last", "count_include_pad"})
                  .attributes<Integers>({"kernel_shape", "pads", "strides"});
TARE_SCHEMA = of_two(qlinear("Add"));
TARE_SCHEMA = of_two(qlinear("Mul"));
TARE_SCHEMA = of_two(qlinear("Where").input("condition", is::boolean), expand_quantized_where);
TARE_SCHEMA = qlinear("Concat")
                  .input("Y_scale", is::any_type)
                  .input("Y_zero_point")
                  .input("inputs", is::any_type | is::repeated)
                  .attributes<int64_t>({"axis"})
                  .expands(expand_quantized_concat);

}  // namespace
}  // namespace tare::internal
