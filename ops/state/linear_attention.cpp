// What LinearAttention means, and its kernel on the CPU.
#include "ops/state/linear_attention.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {

LinearAttentionSizes::LinearAttentionSizes(const Node& node, Inputs inputs)
    : heads(node.required("kv_num_heads")), group(node.required("q_num_heads") / heads) {
  const Shape& keys = inputs[1].shape();
  const Shape& values = inputs[2].shape();
  TARE_CHECK(keys.rank() == 3 && values.rank() == 3 && keys[2] > 0 && keys[2] % heads == 0 &&
                 values[2] % heads == 0,
             "expected keys and values of [batch, tokens, {} heads x size], but got {} and {}",
             heads, keys.to_string(), values.to_string());
  batch = keys[0];
  tokens = keys[1];
  key_size = keys[2] / heads;
  value_size = values[2] / heads;
  const auto has_width = [&](size_t input, int64_t width) {
    return inputs.has(input) && inputs[input].shape() == Shape{batch, tokens, width};
  };
  decays_by_key = has_width(4, keys[2]);
  shares_beta = has_width(5, 1);
  const auto expect = [&](size_t input, std::string_view name, const Shape& shape) {
    TARE_CHECK(!inputs.has(input) || inputs[input].shape() == shape,
               "expected {} to be {}, but got {}", name, shape.to_string(),
               inputs[input].shape().to_string());
  };
  expect(0, "query", {batch, tokens, checked_multiply(group, keys[2])});
  expect(2, "value", {batch, tokens, values[2]});
  expect(3, "past_state", {batch, heads, key_size, value_size});
  expect(4, "decay", {batch, tokens, decays_by_key ? keys[2] : heads});
  expect(5, "beta", {batch, tokens, shares_beta ? 1 : heads});
}

namespace {

void linear_attention_types(Model& model, const Node& node,
                            FunctionRef<void(const Graph&)> /*check_body*/) {
  enum class Rule : uint8_t { gated_delta, gated, delta, linear };
  const auto rule = node.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule == Rule::gated_delta || rule == Rule::gated;
  const bool corrects = rule == Rule::gated_delta || rule == Rule::delta;
  TARE_CHECK_MODEL(decays == (node.input(4) != no_value), "its update_rule takes {} decay",
                   decays ? "a" : "no");
  TARE_CHECK_MODEL(corrects == (node.input(5) != no_value), "its update_rule takes {} beta",
                   corrects ? "a" : "no");
  const int64_t query_heads = node.required("q_num_heads");
  const int64_t heads = node.required("kv_num_heads");
  TARE_CHECK_MODEL(heads > 0 && query_heads > 0 && query_heads % heads == 0,
                   "expected q_num_heads to be a positive multiple of kv_num_heads, but they are "
                   "{} and {}",
                   query_heads, heads);
  model.values[node.outputs[0]].type = model.values[node.inputs[0]].type;
  model.values[node.outputs[1]].type =
      model.values[node.inputs[node.input(3) != no_value ? 3 : 0]].type;
}

void linear_attention_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const LinearAttentionSizes sizes(node, inputs);
  outputs[0] = {sizes.batch, sizes.tokens, checked_multiply(sizes.group, inputs[2].shape()[2])};
  outputs[1] = {sizes.batch, sizes.heads, sizes.key_size, sizes.value_size};
}

// `chunk_size` is a hint, which changes no answer.
TARE_OP(LinearAttention)
    .since(27)
    .input("query")
    .input("key")
    .input("value")
    .input("past_state", is::optional)
    .input("decay", is::optional)
    .input("beta", is::optional)
    .outputs({DataType::undefined, DataType::undefined}, 2)
    .attributes<int64_t>({"chunk_size", "kv_num_heads", "q_num_heads"})
    .attributes<float>({"scale"})
    .attributes<std::string>({"update_rule"})
    .types(linear_attention_types)
    .shapes(linear_attention_shapes);
TARE_KERNEL(LinearAttention, cpu, LinearAttentionKernel<OnCpu>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
