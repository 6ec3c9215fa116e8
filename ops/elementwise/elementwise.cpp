// What the elementwise operators mean.
#include "core/op/expander.h"
#include "core/tensor/axes.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/small_types/small_forms.h"

namespace tare::internal {
namespace {

Shape broadcast_inputs(const Node& /*node*/, Inputs inputs) {
  Shape shape = inputs[0].shape();
  for (size_t index = 1; index < inputs.size(); ++index) {
    shape = broadcast_shapes(shape, inputs[index].shape());
  }
  return shape;
}

template <typename Operator, typename... Arguments>
SchemaBuilder describe_operator() {
  SchemaBuilder schema(Operator::name);
  schema.since(Operator::since).shape(broadcast_inputs).reaches(reach_elementwise);
  if (std::is_same_v<std::invoke_result_t<Operator, Arguments...>, bool>) {
    schema.outputs({DataType::boolean});
  }
  Operator::add_attributes(schema);
  return schema;
}

const auto unary_schemas =
    unary::Operators::register_each<SchemaRegistration>([]<typename Operator> {
      return SchemaBuilder(describe_operator<Operator, float>().input("X"));
    });

const auto binary_schemas =
    binary::HostOperators::register_each<SchemaRegistration>([]<typename Operator> {
      return SchemaBuilder(describe_operator<Operator, float, float>().input("A").input("B"));
    });

const auto variadic_schemas =
    binary::VariadicOperators::register_each<SchemaRegistration>([]<typename Operator> {
      return SchemaBuilder(describe_operator<Operator, float, float>().input("data", is::repeated));
    });

void expand_mean(Expander& e) {
  const std::vector<ValueId>& terms = e.node().inputs;
  e.give(0, e.add("Div", {e.add("Sum", terms), e.scalar(static_cast<double>(terms.size()))}));
}

TARE_OP(Mean).since(6).input("data", is::repeated).expands(expand_mean);
TARE_OP(Pow)
    .since(binary::Pow::since)
    .input("X")
    .input("Y", is::any_type)
    .shape(broadcast_inputs)
    .reaches(reach_elementwise);
TARE_OP(Where)
    .since(9)
    .input("condition", is::boolean)
    .input("X")
    .input("Y")
    .shape(broadcast_inputs)
    .reaches(reach_elementwise);

Shape clip_shape(const Node& /*node*/, Inputs inputs) {
  for (size_t bound = 1; bound < inputs.size(); ++bound) {
    TARE_CHECK(!inputs.has(bound) || inputs[bound].element_count() == 1,
               "expected a single value as a bound, but got {}", describe(inputs[bound]));
  }
  return inputs[0].shape();
}

TARE_OP(Clip)
    .since(6)
    .input("input")
    .attributes<float>({"min", "max"})
    .shape(clip_shape)
    .reaches(reach_elementwise);
TARE_OP(Clip)
    .since(11)
    .input("input")
    .input("min", is::optional)
    .input("max", is::optional)
    .shape(clip_shape)
    .reaches(reach_elementwise);

void cast_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type = node.op == "Cast" ? data_type_from_onnx(node.required("to"))
                                                         : model.values[node.inputs[1]].type;
}

SchemaBuilder cast(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("input")
      .attributes<int64_t>({"saturate"})
      .attributes<std::string>({"round_mode"})
      .types(cast_type)
      .canonicalises(cast_small_types)
      .shape(same_as_input);
}

TARE_SCHEMA = cast("Cast").since(6).attributes<int64_t>({"to"}).reaches(reach_elementwise);
TARE_SCHEMA = cast("CastLike").since(15).input("target_type", is::any_type | is::shape_only);

}  // namespace
}  // namespace tare::internal
