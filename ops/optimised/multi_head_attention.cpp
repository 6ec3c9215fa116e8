// ONNX Runtime's Attention and MultiHeadAttention, as ONNX's Attention with an additive mask.
#include "ops/optimised/multi_head_attention.h"

#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// Queries are [batch, tokens, heads x size]. Keys and values may be that or [batch, heads, tokens,
/// size], which is the form of the pasts.
struct HeadOperands {
  ValueId queries = no_value;
  ValueId keys = no_value;
  ValueId values = no_value;
  ValueId past_keys = no_value;
  ValueId past_values = no_value;
  ValueId mask = no_value;
  ValueId bias = no_value;
};

int64_t head_count(const Node& node) {
  const int64_t heads = node.required("num_heads");
  TARE_CHECK_MODEL(heads > 0, "num_heads is {}; expected 1 or more", heads);
  return heads;
}

ValueId score_terms(Expander& e, const HeadOperands& operands) {
  if (operands.mask == no_value) {
    return operands.bias;
  }
  const ValueId terms =
      e.add("tare.KeyMask", {operands.mask, operands.queries, operands.keys, operands.past_keys},
            {{"filler", e.node().attribute("mask_filter_value", -10000.0F)}});
  return operands.bias != no_value ? e.add("Add", {terms, operands.bias}) : terms;
}

/// The result, and then the keys and values behind their pasts if those are wanted.
std::vector<ValueId> attend_by_heads(Expander& e, const HeadOperands& operands,
                                     bool gives_presents) {
  const Node& node = e.node();
  const int64_t heads = head_count(node);
  Attributes attributes{{"q_num_heads", heads},
                        {"kv_num_heads", heads},
                        {"is_causal", int64_t{node.flag("unidirectional") ? 1 : 0}}};
  if (const float scale = node.attribute("scale", 0.0F); scale != 0) {
    attributes["scale"] = scale;
  }
  const ValueId terms = score_terms(e, operands);
  Node& attention =
      e.add_node("Attention",
                 {operands.queries, operands.keys, operands.values, terms, operands.past_keys,
                  operands.past_values},
                 std::move(attributes), gives_presents || operands.past_keys != no_value ? 3 : 1);
  attention.opset = 23;  // Later ones would pad a bias that is too short.
  return attention.outputs;
}

Shape projections_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  TARE_CHECK(x.rank() == 3, "expected projections of shape [batch, tokens, size], but got {}",
             x.to_string());
  return x;
}

Shape stacked_past_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& past = inputs[0].shape();
  TARE_CHECK(past.rank() == 5 && past[0] == 2,
             "expected a past of shape [2, batch, heads, tokens, size], but got {}",
             past.to_string());
  return past;
}

void expand_projecting_attention(Expander& e) {
  TARE_CHECK_SUPPORTED(!e.has(6), "past_sequence_length is not supported");
  const ValueId product = e.add("MatMul", {e.input(0), e.input(1)});
  attend_to_projections(e, {.projections = e.has(2) ? e.add("Add", {product, e.input(2)}) : product,
                            .mask_index = e.input(3),
                            .past = e.input(4),
                            .attention_bias = e.input(5)});
}

namespace multi_head {
enum Input : uint8_t {
  query,
  key,
  value,
  bias,
  key_padding_mask,
  attention_bias,
  past_key,
  past_value,
  past_sequence_length,
  cache_indirection
};
}  // namespace multi_head

Shape packed_heads_shape(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  TARE_CHECK(x.rank() == 5 && x[2] == node.required("heads") && x[3] == node.required("parts"),
             "expected packed heads of shape [batch, tokens, {}, {}, size], but got {}",
             node.required("heads"), node.required("parts"), x.to_string());
  return x;
}

/// Each part of [batch, tokens, heads, parts, size], as [batch, tokens, heads x size].
std::vector<ValueId> unpacked_heads(Expander& e, ValueId packed, int64_t parts) {
  const ValueId checked =
      e.add("tare.PackedHeads", {packed}, {{"heads", head_count(e.node())}, {"parts", parts}});
  std::vector<ValueId> unpacked =
      e.add_node("Split", {checked}, {{"axis", 3}, {"num_outputs", parts}}, parts).outputs;
  for (ValueId& part : unpacked) {
    part = e.add("Reshape", {part, e.integers({0, 0, -1})});
  }
  return unpacked;
}

HeadOperands multi_head_operands(Expander& e) {
  using namespace multi_head;
  TARE_CHECK_MODEL(e.has(key) || !e.has(value), "it has a value but no key");
  std::vector parts{e.input(query), e.input(key), e.input(value)};
  if (!e.has(key)) {
    parts = unpacked_heads(e, e.input(query), 3);
  } else if (!e.has(value)) {
    std::ranges::copy(unpacked_heads(e, e.input(key), 2), parts.begin() + 1);
  }
  return {parts[0],
          parts[1],
          parts[2],
          e.input(past_key),
          e.input(past_value),
          e.input(key_padding_mask),
          e.input(attention_bias)};
}

/// Of the queries. Its other inputs are the keys and the values.
Shape multi_head_queries_shape(const Node& node, Inputs inputs) {
  const Shape& queries = inputs[0].shape();
  const Shape& keys = inputs[1].shape();
  const bool may_be_by_heads = !node.flag("has_cache");
  TARE_CHECK(queries.rank() == 3 && keys.rank() == inputs[2].shape().rank() &&
                 (keys.rank() == 3 || (keys.rank() == 4 && may_be_by_heads)),
             "expected inputs of shape [batch, tokens, size]{}, but got {}, {} and {}",
             may_be_by_heads ? ", or keys and values by heads" : " beside a past or a present",
             queries.to_string(), keys.to_string(), inputs[2].shape().to_string());
  TARE_CHECK_SUPPORTED(!node.flag("unidirectional") || keys[keys.rank() - 2] == queries[1],
                       "it is unidirectional, so expected a new key for each of {} queries, but "
                       "got the shape {}",
                       queries[1], keys.to_string());
  return queries;
}

void expand_multi_head_attention(Expander& e) {
  using namespace multi_head;
  const Node& node = e.node();
  TARE_CHECK_SUPPORTED(!e.has(past_sequence_length) && !e.has(cache_indirection),
                       "past_sequence_length and cache_indirection are not supported");
  TARE_CHECK_SUPPORTED(!node.has_output(3), "the output qk is not supported");
  const bool has_cache = e.has(past_key) || node.has_output(1) || node.has_output(2);
  HeadOperands operands = multi_head_operands(e);
  Attributes checked = node.only({"unidirectional"});
  checked["has_cache"] = int64_t{has_cache ? 1 : 0};
  operands.queries =
      e.add("tare.MultiHeadQueries", {operands.queries, operands.keys, operands.values}, checked);

  ValueId result_bias = no_value;
  if (e.has(bias)) {
    const ValueId width = e.add("Shape", {operands.queries}, {{"start", 2}});
    const ValueId twice = e.add("Add", {width, width});
    const auto part = [&](ValueId from, ValueId to) {
      return e.add("Slice", {e.input(bias), from, to});
    };
    const ValueId value_bias = part(twice, e.add("Shape", {e.input(bias)}));
    operands.queries = e.add("Add", {operands.queries, part(e.integers({0}), width)});
    if (has_cache) {
      operands.keys = e.add("Add", {operands.keys, part(width, twice)});
      operands.values = e.add("Add", {operands.values, value_bias});
    } else {
      // Softmax cancels the keys' bias, and its weights sum to 1. So the values' bias can go on the
      // result, unless they come by heads, and so have had it.
      const ValueId rank = e.add("Size", {e.add("Shape", {operands.values})});
      result_bias = e.add("Where", {e.add("Equal", {rank, e.integer(3)}), value_bias, e.scalar(0)});
    }
  }
  std::vector<ValueId> results = attend_by_heads(e, operands, has_cache);
  if (result_bias != no_value) {
    results[0] = e.add("Add", {results[0], result_bias});
  }
  for (size_t index = 0; index < results.size(); ++index) {
    e.give(index, results[index]);
  }
}

TARE_SCHEMA = helper_view("tare.Projections", projections_shape);
TARE_SCHEMA = helper_view("tare.StackedPast", stacked_past_shape);
TARE_SCHEMA =
    helper_view("tare.PackedHeads", packed_heads_shape).attributes<int64_t>({"heads", "parts"});
TARE_SCHEMA = helper_view("tare.MultiHeadQueries", multi_head_queries_shape)
                  .input("keys", only_for_its_shape)
                  .input("values", only_for_its_shape)
                  .attributes<int64_t>({"has_cache", "unidirectional"});

TARE_SCHEMA = with_projected_attention_attributes(SchemaBuilder("com.microsoft.Attention"))
                  .input("input")
                  .input("weights")
                  .input("bias", is::optional)
                  .input("mask_index", is::index | is::optional)
                  .input("past", is::optional)
                  .input("attention_bias", is::optional)
                  .input("past_sequence_length", is::index | is::optional)
                  .outputs(std::vector(2, DataType::undefined))
                  .expands(expand_projecting_attention);
TARE_OP(com.microsoft.MultiHeadAttention)
    .input("query")
    .input("key", is::optional)
    .input("value", is::optional)
    .input("bias", is::optional)
    .input("key_padding_mask", is::index | is::optional)
    .input("attention_bias", is::optional)
    .input("past_key", is::optional)
    .input("past_value", is::optional)
    .input("past_sequence_length", is::index | is::optional)
    .input("cache_indirection", is::index | is::optional)
    .outputs(std::vector(4, DataType::undefined))
    .attributes<float>({"mask_filter_value", "scale"})
    .attributes<int64_t>({"num_heads", "unidirectional"})
    .expands(expand_multi_head_attention);

}  // namespace

void attend_to_projections(Expander& e, const ProjectedAttention& operands) {
  const Node& node = e.node();
  for (const char* key : {"do_rotary", "past_present_share_buffer"}) {
    TARE_CHECK_SUPPORTED(!node.flag(key), "{} is 1; expected 0", key);
  }
  const ValueId projections = e.add("tare.Projections", {operands.projections});
  const auto widths = node.attribute<Integers>("qkv_hidden_sizes", {});
  TARE_CHECK_MODEL(widths.empty() || widths.size() == 3,
                   "expected three qkv_hidden_sizes, but it has {}", widths.size());
  const ValueId sizes = widths.empty() ? no_value : e.integers(widths);
  Node& split = e.add_node("Split", {projections, sizes}, {{"axis", 2}}, 3);
  split.opset = 13;  // Later ones would take parts that are not equal.
  HeadOperands heads{.queries = split.outputs[0],
                     .keys = split.outputs[1],
                     .values = split.outputs[2],
                     .mask = operands.mask_index,
                     .bias = operands.attention_bias};
  if (operands.past != no_value) {
    const ValueId past = e.add("tare.StackedPast", {operands.past});
    heads.past_keys = e.add("Gather", {past, e.integer(0)});
    heads.past_values = e.add("Gather", {past, e.integer(1)});
  }
  const std::vector<ValueId> results = attend_by_heads(e, heads, node.has_output(1));
  e.give(0, results[0]);
  if (node.has_output(1)) {
    const auto stacked = [&](ValueId x) { return e.add("Unsqueeze", {x, e.integers({0})}); };
    e.give(1, e.add("Concat", {stacked(results[1]), stacked(results[2])}, {{"axis", 0}}));
  }
}

SchemaBuilder with_projected_attention_attributes(SchemaBuilder schema) {
  return schema.attributes<float>({"mask_filter_value", "scale"})
      .attributes<int64_t>({"do_rotary", "num_heads", "past_present_share_buffer",
                            "rotary_embedding_dim", "unidirectional"})
      .attributes<Integers>({"qkv_hidden_sizes"});
}

}  // namespace tare::internal
