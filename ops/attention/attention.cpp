// What Attention and RotaryEmbedding mean, and their expansions. They take [batch, heads, tokens,
// size] or [batch, tokens, heads x size], and work on the first.
#include "ops/attention/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/arithmetic.h"
#include "core/op/expander.h"

namespace tare::internal {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Either form as [batch, heads or 1, tokens, 1 or heads, size], so one Transpose serves both.
Shape heads_apart_shape(const Node& node, Inputs inputs) {
  const Shape x = by_heads(inputs[0].shape(), node.required("heads"));
  return inputs[0].shape().rank() == 4 ? Shape{x[0], x[1], x[2], 1, x[3]}
                                       : Shape{x[0], 1, x[2], x[1], x[3]};
}

Shape heads_first_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  return {x[0], x[1] * x[2], x[3], x[4]};
}

/// The way back, to the form that the second input has.
Shape heads_like_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const bool is_flat = inputs[1].shape().rank() == 3;
  if (x.rank() == 4) {
    return {x[0], is_flat ? 1 : x[1], is_flat ? x[1] : 1, x[2], x[3]};
  }
  return is_flat ? Shape{x[0], x[2], checked_multiply(x[3], x[4])} : Shape{x[0], x[1], x[2], x[4]};
}

ValueId swap_heads_and_tokens(Expander& e, ValueId x) {
  return e.add("Transpose", {x}, {{"perm", Integers{0, 1, 3, 2, 4}}});
}

ValueId split_heads(Expander& e, size_t input, std::string_view count) {
  const ValueId apart = e.add("tare.HeadsApart", {e.input(input)},
                              {{"heads", e.node().attribute<int64_t>(count, 0)}});
  return e.add("tare.HeadsFirst", {swap_heads_and_tokens(e, apart)});
}

/// In the form of the node's first input.
ValueId join_heads(Expander& e, ValueId x) {
  const ValueId apart = e.add("tare.HeadsLike", {x, e.input(0)});
  return e.add("tare.HeadsLike", {swap_heads_and_tokens(e, apart), e.input(0)});
}

/// As many heads as the second input has. Heads that share keys lie next to each other, so they can
/// be one head with more tokens, and the keys need no copies.
Shape regrouped_shape(const Node& /*node*/, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const Shape& like = inputs[1].shape();
  TARE_CHECK(x[0] == like[0] && x[1] > 0 && like[1] > 0 && x[1] * x[2] % like[1] == 0 &&
                 std::max(x[1], like[1]) % std::min(x[1], like[1]) == 0,
             "the batches or heads of {} and {} do not fit", x.to_string(), like.to_string());
  return {x[0], like[1], x[1] * x[2] / like[1], x[3]};
}

ValueId product_by_head(Expander& e, ValueId of_queries, ValueId of_keys) {
  const ValueId heads = e.size_along(of_keys, 1);
  const ValueId checked =
      e.require(of_queries, e.add("LessOrEqual", {heads, e.size_along(of_queries, 1)}),
                "the keys or values have more heads than the queries");
  const ValueId product = e.add("MatMul", {e.add("tare.Regrouped", {checked, of_keys}), of_keys});
  return e.add("tare.Regrouped", {product, of_queries});
}

ValueId masked(Expander& e, ValueId scores, ValueId takes_part) {
  return e.add("Where", {takes_part, scores, e.scalar(-infinity)});
}

/// The given mask as terms for the scores, with at least one axis.
ValueId given_bias(Expander& e, ValueId scores) {
  const ValueId mask = e.input(3);
  const ValueId terms = e.type_of_input(3) == DataType::boolean ? masked(e, e.scalar(0), mask)
                                                                : e.cast(mask, e.type_of_input(0));
  const ValueId bias = e.add("Expand", {terms, e.integers({1})});
  if (e.node().opset < 24) {
    return bias;
  }
  const ValueId lacking = e.add("Relu", {e.add("Sub", {e.add("Shape", {scores}, {{"start", -1}}),
                                                       e.add("Shape", {mask}, {{"start", -1}})})});
  // A mask with no axes lacks nothing, and the sum makes 0 of its empty list.
  const ValueId pads =
      e.add("Concat", {e.integers({0}), e.add("ReduceSum", {lacking})}, {{"axis", 0}});
  return e.add("Pad", {bias, pads, e.scalar(-infinity), e.integers({-1})});
}

/// The keys that `is_causal` and the lengths leave to each query, or `no_value` for all of them.
ValueId keys_in_reach(Expander& e, ValueId scores) {
  const bool is_causal = e.node().flag("is_causal");
  if (!is_causal && !e.has(6)) {
    return no_value;
  }
  const ValueId keys = e.count_to(e.size_along(scores, 3));
  const ValueId lengths =
      e.has(6) ? e.along_axis(e.cast(e.input(6), DataType::int64), scores, 0) : no_value;
  if (!is_causal) {
    return e.add("Less", {keys, lengths});
  }
  // The queries come right after a past. In a cache of fixed size they are the last valid tokens.
  const ValueId query_count = e.size_along(scores, 2);
  ValueId positions = e.along_axis(e.count_to(query_count), scores, 2);
  if (e.has(4)) {
    positions = e.add("Add", {positions, e.size_along(e.input(4), 2)});
  } else if (e.has(6)) {
    positions = e.add("Add", {positions, e.add("Sub", {lengths, query_count})});
  }
  const ValueId earlier = e.add("LessOrEqual", {keys, positions});
  return e.has(6) ? e.add("And", {earlier, e.add("Less", {keys, lengths})}) : earlier;
}

/// All that keeps a query from a key.
class AttentionMasks {
 public:
  AttentionMasks(Expander& e, ValueId scores)
      : e_(e),
        bias_(e.has(3) ? given_bias(e, scores) : no_value),
        reach_(keys_in_reach(e, scores)) {
    // By itself, `is_causal` leaves every query the first key.
    if (e.has(3) || e.has(6)) {
      const ValueId terms = within_reach(e.has(3) ? bias_ : e.scalar(0));
      const ValueId largest = e.add("ReduceMax", {terms, e.integers({-1})});
      has_no_key_ = e.add("Equal", {largest, e.scalar(-infinity)});
    }
  }

  ValueId applied_to(ValueId scores) const {
    return within_reach(bias_ != no_value ? e_.shaped_like(e_.add("Add", {scores, bias_}), scores)
                                          : scores);
  }

  /// Zeroes the rows of the queries that are left with no key, of which Softmax makes NaN.
  ValueId without_empty_rows(ValueId rows) const {
    return has_no_key_ != no_value
               ? e_.shaped_like(e_.add("Where", {has_no_key_, e_.scalar(0), rows}), rows)
               : rows;
  }

 private:
  ValueId within_reach(ValueId scores) const {
    return reach_ != no_value ? masked(e_, scores, reach_) : scores;
  }

  Expander& e_;
  ValueId bias_;
  ValueId reach_;
  ValueId has_no_key_ = no_value;
};

/// The keys or the values, behind those of the past.
Shape present_shape(const Node& node, Inputs inputs, size_t input, size_t past) {
  Shape shape = by_heads(inputs[input].shape(), node.attribute<int64_t>("kv_num_heads", 0));
  if (inputs.has(past)) {
    const Shape& earlier = inputs[past].shape();
    TARE_CHECK(earlier.rank() == 4 && earlier == Shape({shape[0], shape[1], earlier[2], shape[3]}),
               "a past of shape {} does not fit heads of shape {}", earlier.to_string(),
               shape.to_string());
    shape[2] = checked_add(shape[2], earlier[2]);
  }
  return shape;
}

void check_masks(const Node& node, Inputs inputs, const Shape& scores) {
  if (inputs.has(3)) {
    Shape mask = inputs[3].shape();
    if (node.opset >= 24 && mask.rank() > 0) {
      // A short mask is padded.
      mask[mask.rank() - 1] = std::max(mask[mask.rank() - 1], scores[3]);
    }
    TARE_CHECK(broadcast_shapes(scores, mask) == scores,
               "a mask of shape {} does not fit scores of shape {}", inputs[3].shape().to_string(),
               scores.to_string());
  }
  TARE_CHECK(!inputs.has(6) || inputs[6].shape() == Shape{scores[0]},
             "expected {} lengths, but got the shape {}", scores[0], inputs[6].shape().to_string());
}

void attention_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  TARE_CHECK_MODEL(inputs.has(4) == inputs.has(5), "it has only one of past_key and past_value");
  const Shape queries = by_heads(inputs[0].shape(), node.attribute<int64_t>("q_num_heads", 0));
  const Shape keys = present_shape(node, inputs, 1, 4);
  const Shape values = present_shape(node, inputs, 2, 5);
  TARE_CHECK(keys[0] == queries[0] && keys[1] > 0 && queries[1] % keys[1] == 0 &&
                 keys[3] == queries[3] && sub_shape(values, 0, 3) == sub_shape(keys, 0, 3),
             "the queries {}, keys {} and values {} do not fit, as [batch, heads, tokens, size]",
             queries.to_string(), keys.to_string(), values.to_string());
  const Shape scores{queries[0], queries[1], queries[2], keys[2]};
  check_masks(node, inputs, scores);
  const Shape result = inputs[0].shape().rank() == 4
                           ? Shape{queries[0], queries[1], queries[2], values[3]}
                           : Shape{queries[0], queries[2], checked_multiply(queries[1], values[3])};
  const std::array all{result, keys, values, scores};
  std::copy_n(all.begin(), outputs.size(), outputs.begin());
}

void expand_attention(Expander& e) {
  const Node& node = e.node();
  TARE_CHECK_MODEL(e.has(4) == e.has(5), "it has only one of past_key and past_value");
  const auto mode = node.attribute<int64_t>("qk_matmul_output_mode", 0);
  TARE_CHECK_MODEL(mode >= 0 && mode <= 3, "qk_matmul_output_mode is {}; expected 0 to 3", mode);
  const auto with_past = [&](size_t input, size_t past) {
    const ValueId fresh = split_heads(e, input, "kv_num_heads");
    return e.has(past) ? e.add("Concat", {e.input(past), fresh}, {{"axis", 2}}) : fresh;
  };
  const ValueId queries = split_heads(e, 0, "q_num_heads");
  const ValueId keys = with_past(1, 4);
  const ValueId values = with_past(2, 5);

  const auto* given_scale = node.find<float>("scale");
  const ValueId scale =
      given_scale != nullptr
          ? e.scalar(*given_scale)
          : e.add("Pow", {e.cast(e.size_along(queries, 3), e.type_of_input(0)), e.scalar(-0.5)});
  const ValueId product =
      product_by_head(e, e.add("Mul", {queries, scale}),
                      e.add("Transpose", {keys}, {{"perm", Integers{0, 1, 3, 2}}}));
  ValueId capped = product;
  if (const float softcap = node.attribute("softcap", 0.0F); softcap > 0) {
    const ValueId cap = e.scalar(softcap);
    capped = e.add("Mul", {e.add("Tanh", {e.add("Div", {product, cap})}), cap});
  }
  const AttentionMasks masks(e, capped);
  const ValueId biased = masks.applied_to(capped);
  const bool is_precise =
      node.attribute<int64_t>("softmax_precision", 0) == static_cast<int64_t>(DataType::float64);
  const ValueId weights =
      is_precise ? e.cast(e.add("Softmax", {e.cast(biased, DataType::float64)}), e.type_of_input(0))
                 : e.add("Softmax", {biased});

  e.give(0, join_heads(e, masks.without_empty_rows(product_by_head(e, weights, values))));
  e.give(1, keys);
  e.give(2, values);
  if (node.has_output(3)) {
    e.give(3, mode == 3 ? masks.without_empty_rows(weights)
                        : std::array{product, capped, biased}[mode]);
  }
}

/// Sines or cosines as [batch, 1, tokens, pairs], for `half` of the rotated part.
Shape angles_for(const Shape& angles, const Shape& half) {
  TARE_CHECK(angles.rank() == 3 && (angles[0] == half[0] || angles[0] == 1) &&
                 angles[1] == half[2] && angles[2] == half[3],
             "expected sines and cosines of shape [{}, {}, {}], but got {}", half[0], half[2],
             half[3], angles.to_string());
  return {angles[0], 1, angles[1], angles[2]};
}

Shape angles_shape(const Node& /*node*/, Inputs inputs) {
  return angles_for(inputs[0].shape(), inputs[1].shape());
}

Shape rotary_embedding_shape(const Node& node, Inputs inputs) {
  Shape half = by_heads(inputs[0].shape(), node.attribute<int64_t>("num_heads", 0));
  const auto given = node.attribute<int64_t>("rotary_embedding_dim", 0);
  const int64_t rotated = given != 0 ? given : half[3];
  TARE_CHECK(rotated >= 0 && rotated <= half[3] && rotated % 2 == 0,
             "cannot rotate {} of a head's {} values in pairs", rotated, half[3]);
  half[3] = rotated / 2;
  for (const Shape& cache : {inputs[1].shape(), inputs[2].shape()}) {
    const bool is_indexed = inputs.has(3);
    TARE_CHECK(!is_indexed || cache.rank() == 2,
               "expected a row of sines and cosines for each position, but got {}",
               cache.to_string());
    angles_for(is_indexed ? concatenate(inputs[3].shape(), {cache[1]}) : cache, half);
  }
  return inputs[0].shape();
}

void expand_rotary_embedding(Expander& e) {
  const bool interleaved = e.node().flag("interleaved");
  const auto rotated = e.node().attribute<int64_t>("rotary_embedding_dim", 0);
  TARE_CHECK_MODEL(rotated >= 0 && rotated % 2 == 0,
                   "rotary_embedding_dim is {}; expected an even size", rotated);
  const ValueId x = split_heads(e, 0, "num_heads");
  const ValueId size = e.add("Shape", {x}, {{"start", -1}});
  const ValueId end = rotated > 0 ? e.integers({rotated}) : size;
  const ValueId middle = e.add("Div", {end, e.integer(2)});
  const auto slice = [&](ValueId from, ValueId to, int64_t step) {
    return e.add("Slice", {x, from, to, e.integers({-1}), e.integers({step})});
  };
  const ValueId first =
      interleaved ? slice(e.integers({0}), end, 2) : slice(e.integers({0}), middle, 1);
  const ValueId second = interleaved ? slice(e.integers({1}), end, 2) : slice(middle, end, 1);
  const auto angles = [&](size_t input, ValueId half) {
    const ValueId chosen =
        e.has(3) ? e.add("Gather", {e.input(input), e.input(3)}) : e.input(input);
    return e.add("tare.Angles", {chosen, half});
  };
  const ValueId cosines = angles(1, first);
  const ValueId sines = angles(2, second);
  std::vector parts{e.add("Sub", {e.add("Mul", {cosines, first}), e.add("Mul", {sines, second})}),
                    e.add("Add", {e.add("Mul", {sines, first}), e.add("Mul", {cosines, second})})};
  if (interleaved) {
    for (ValueId& part : parts) {
      part = e.add("Unsqueeze", {part, e.integers({-1})});
    }
    parts = {e.add("Reshape", {e.add("Concat", parts, {{"axis", -1}}), e.integers({0, 0, 0, -1})})};
  }
  parts.push_back(slice(end, size, 1));
  e.give(0, join_heads(e, e.add("Concat", parts, {{"axis", -1}})));
}

TARE_SCHEMA = helper_view("tare.HeadsApart", heads_apart_shape).attributes<int64_t>({"heads"});
TARE_SCHEMA = helper_view("tare.HeadsFirst", heads_first_shape);
TARE_SCHEMA = helper_view("tare.HeadsLike", heads_like_shape).input("like", only_for_its_shape);
TARE_SCHEMA = helper_view("tare.Regrouped", regrouped_shape).input("like", only_for_its_shape);
TARE_SCHEMA = helper_view("tare.Angles", angles_shape).input("half", only_for_its_shape);

SchemaBuilder attention() {
  return SchemaBuilder("Attention")
      .input("Q")
      .input("K")
      .input("V")
      .input("attn_mask", is::any_type | is::optional)
      .input("past_key", is::optional)
      .input("past_value", is::optional)
      .outputs(std::vector(4, DataType::undefined))
      .attributes<float>({"scale", "softcap"})
      .attributes<int64_t>({"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode",
                            "softmax_precision"})
      .shapes(attention_shapes)
      .expands(expand_attention);
}

TARE_SCHEMA = attention().since(23);
TARE_SCHEMA = attention().since(24).input("nonpad_kv_seqlen", is::index | is::optional);
TARE_OP(RotaryEmbedding)
    .since(23)
    .input("X")
    .input("cos_cache")
    .input("sin_cache")
    .input("position_ids", is::index | is::optional)
    .attributes<int64_t>({"interleaved", "num_heads", "rotary_embedding_dim"})
    .shape(rotary_embedding_shape)
    .expands(expand_rotary_embedding);

}  // namespace

Shape by_heads(const Shape& x, int64_t heads) {
  if (x.rank() == 4 && (heads == 0 || heads == x[1])) {
    return x;
  }
  TARE_CHECK(x.rank() == 3 && heads > 0 && x[2] % heads == 0,
             "an input of shape {} does not fall into {} heads", x.to_string(), heads);
  return {x[0], heads, x[1], x[2] / heads};
}

}  // namespace tare::internal
