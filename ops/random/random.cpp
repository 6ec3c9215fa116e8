// ONNX's random operators and Dropout, as expansions into a draw and a function of its key.
#include <bit>

#include "core/device/host_memory.h"
#include "core/op/expander.h"
#include "ops/random/sampling.h"

namespace tare::internal {
namespace {

ValueId draw_key(Expander& e) {
  Attributes seed = e.node().only({"seed"});  // Dropout's is an integer, and the others' a float.
  if (const auto* given = e.node().find<float>("seed")) {
    seed["seed"] = int64_t{std::bit_cast<uint32_t>(*given)};
  }
  return e.add("tare.Draw", {}, seed);
}

/// From 0 up to 1.
ValueId fractions_like(Expander& e, ValueId like, DataType type) {
  return e.add("tare.UniformNoise", {draw_key(e), e.add("Shape", {like})},
               {{"dtype", static_cast<int64_t>(type)}});
}

/// `of_input` is undefined if the node has none.
DataType sampled_type(const Node& node, DataType of_input) {
  if (const auto* type = node.find<int64_t>("dtype")) {
    return data_type_from_onnx(*type);
  }
  if (node.op == "Multinomial") {
    return DataType::int32;
  }
  return of_input == DataType::undefined ? DataType::float32 : of_input;
}

DataType sampled_type(const Expander& e) {
  return sampled_type(e.node(), e.has(0) ? e.type_of_input(0) : DataType::undefined);
}

void set_sampled_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  model.values[node.outputs[0]].type = sampled_type(
      node, node.inputs.empty() ? DataType::undefined : model.values[node.inputs[0]].type);
}

void expect_floats(DataType type, std::string_view role) {
  TARE_CHECK_MODEL(std::ranges::count(NoiseTypes::values, type) > 0,
                   "expected {} of floats, but it is {}", role, name_of(type));
}

void expand_noise(Expander& e) {
  const Node& node = e.node();
  expect_floats(sampled_type(e), "an output");
  TARE_CHECK_MODEL(e.has(0) || node.attributes.contains("shape"), "it has no shape");
  const ValueId shape =
      e.has(0) ? e.add("Shape", {e.input(0)}) : e.integers(node.attribute<Integers>("shape", {}));
  Attributes attributes = node.only({"high", "low", "mean", "scale"});
  attributes["dtype"] = static_cast<int64_t>(sampled_type(e));
  e.give(0, e.add(node.op.starts_with("RandomNormal") ? "tare.NormalNoise" : "tare.UniformNoise",
                  {draw_key(e), shape}, attributes));
}

/// The input is the chance of a 1, as ONNX's text says. Its function body has the opposite.
void expand_bernoulli(Expander& e) {
  expect_floats(e.type_of_input(0), "an input");
  const ValueId chances = e.cast(e.input(0), DataType::float32);
  const ValueId hits = e.add("Less", {fractions_like(e, chances, DataType::float32), chances});
  e.give(0, e.cast(hits, sampled_type(e)));
}

void expand_multinomial(Expander& e) {
  expect_floats(e.type_of_input(0), "an input");
  const DataType type = sampled_type(e);
  TARE_CHECK_MODEL(type == DataType::int32 || type == DataType::int64,
                   "dtype is {}; expected int32 or int64", name_of(type));
  const auto samples = e.node().attribute<int64_t>("sample_size", 1);
  TARE_CHECK_MODEL(samples >= 0, "sample_size is {}; expected 0 or more", samples);
  e.give(0, e.add("tare.PickClasses", {e.input(0), draw_key(e)},
                  {{"dtype", static_cast<int64_t>(type)}, {"sample_size", samples}}));
}

bool may_be_training(const Expander& e) {
  const ConstantPointer mode = e.constant(2);
  return mode ? scalar_as<bool>(mode->load({host_memory({}, {}).allocator, Purpose::weights}))
              : e.has(2);
}

void expand_dropout(Expander& e) {
  const ValueId x = e.input(0);
  if (!may_be_training(e)) {
    e.give(0, x);
    if (e.node().has_output(1)) {
      e.give(1, e.add("Expand", {e.scalar(1, DataType::boolean), e.add("Shape", {x})}));
    }
    return;
  }
  expect_floats(e.type_of_input(0), "an input");
  const auto number = [&](double value) { return e.scalar(value, DataType::float32); };
  const auto single = [&](ValueId value) { return e.add("Reshape", {value, e.integers({})}); };
  const ValueId given = e.has(1) ? single(e.cast(e.input(1), DataType::float32)) : number(0.5);
  const ValueId chosen = e.add("Where", {single(e.input(2)), given, number(0)});
  const ValueId is_valid = e.add(
      "And", {e.add("GreaterOrEqual", {chosen, number(0)}), e.add("Less", {chosen, number(1)})});
  const ValueId ratio = e.require(chosen, is_valid, "expected a ratio from 0 up to, but not, 1");
  const ValueId stays = e.add("GreaterOrEqual", {fractions_like(e, x, DataType::float32), ratio});
  const ValueId factors =
      e.add("Div", {e.cast(stays, DataType::float32), e.add("Sub", {number(1), ratio})});
  e.give(0, e.add("Mul", {x, e.cast(factors, e.type_of_input(0))}));
  e.give(1, stays);
}

SchemaBuilder sampler(std::string op, Expansion expansion) {
  return SchemaBuilder(std::move(op))
      .attributes<int64_t>({"dtype"})
      .attributes<float>({"seed"})
      .types(set_sampled_type)
      .expands(expansion)
      .keeps_halves();
}

SchemaBuilder normal(std::string op) {
  return sampler(std::move(op), expand_noise).attributes<float>({"mean", "scale"});
}

SchemaBuilder uniform(std::string op) {
  return sampler(std::move(op), expand_noise).attributes<float>({"high", "low"});
}

SchemaBuilder dropout() {
  return SchemaBuilder("Dropout")
      .input("data")
      .outputs({DataType::undefined, DataType::boolean})
      .shape(same_as_input)
      .expands(expand_dropout)
      .keeps_halves();
}

TARE_SCHEMA = normal("RandomNormal").attributes<Integers>({"shape"});
TARE_SCHEMA = normal("RandomNormalLike").input("input");
TARE_SCHEMA = uniform("RandomUniform").attributes<Integers>({"shape"});
TARE_SCHEMA = uniform("RandomUniformLike").input("input");
TARE_SCHEMA = sampler("Bernoulli", expand_bernoulli).since(15).input("input");
TARE_SCHEMA = sampler("Multinomial", expand_multinomial)
                  .since(7)
                  .input("input")
                  .attributes<int64_t>({"sample_size"});
TARE_SCHEMA = dropout().since(7).attributes<float>({"ratio"});
TARE_SCHEMA = dropout()
                  .since(12)
                  .input("ratio", is::any_type | is::optional)
                  .input("training_mode", is::boolean | is::optional)
                  .attributes<int64_t>({"seed"});

}  // namespace
}  // namespace tare::internal
