// ONNX Runtime's GroupQueryAttention: the new keys and values go into the cache, which ONNX's
// Attention then reads up to each item's length.
#include <limits>

#include "core/op/expander.h"

namespace tare::internal {
namespace {

namespace grouped {
enum Input : uint8_t {
  query,
  key,
  value,
  past_key,
  past_value,
  seqlens_k,
  total_sequence_length,
  cos_cache,
  sin_cache,
  position_ids,
  attention_bias,
  head_sink,
  k_scale,
  v_scale
};
}  // namespace grouped

class GroupQueryExpansion {
 public:
  using enum grouped::Input;

  explicit GroupQueryExpansion(Expander& e)
      : e_(e),
        node_(e.node()),
        heads_(node_.required("num_heads")),
        key_heads_(node_.required("kv_num_heads")) {
    check();
    token_count_ = e.size_along(e.input(query), 1);
    // A prompt that is padded on the right is stored whole, whatever its own length.
    const ValueId last = e.cast(e.add("Reshape", {e.input(seqlens_k), e.integers({-1})}), int64);
    lengths_ = e.add("Max", {e.add("Add", {last, e.integer(1)}), token_count_});
  }

  void expand() {
    std::vector<ValueId> parts = queries_keys_and_values();
    if (node_.flag("do_rotary")) {
      const ValueId places = e_.has(position_ids) ? given_positions() : positions();
      parts[query] = rotated(parts[query], places, heads_);
      parts[key] = rotated(parts[key], places, key_heads_);
    }
    const ValueId keys = updated(past_key, parts[key]);
    const ValueId values = updated(past_value, parts[value]);

    Attributes attributes = node_.only({"softcap", "kv_num_heads"});
    attributes["q_num_heads"] = heads_;
    attributes["is_causal"] = int64_t{1};
    if (const float scale = node_.attribute("scale", 0.0F); scale != 0) {
      attributes["scale"] = scale;
    }
    e_.give(0,
            e_.add("Attention", {parts[query], keys, values, mask(), no_value, no_value, lengths_},
                   std::move(attributes)));
    e_.give(1, keys);
    e_.give(2, values);
  }

 private:
  static constexpr DataType int64 = DataType::int64;

  void check() const {
    constexpr int64_t most_heads = int64_t{1} << 24U;
    TARE_CHECK_MODEL(
        key_heads_ > 0 && heads_ > 0 && heads_ <= most_heads && heads_ % key_heads_ == 0,
        "{} heads do not fall into {} groups", heads_, key_heads_);
    TARE_CHECK_MODEL(e_.has(key) == e_.has(value), "it has only one of key and value");
    TARE_CHECK_MODEL(e_.has(past_key) == e_.has(past_value),
                     "it has only one of past_key and past_value");
    TARE_CHECK_MODEL(!node_.flag("do_rotary") || (e_.has(cos_cache) && e_.has(sin_cache)),
                     "do_rotary is 1, but it lacks cos_cache or sin_cache");
    TARE_CHECK_SUPPORTED(!e_.has(head_sink) && node_.attribute<int64_t>("smooth_softmax", 0) != 1,
                         "head_sink and smooth_softmax are not supported");
    TARE_CHECK_SUPPORTED(!node_.has_output(3) && node_.attribute<int64_t>("qk_output", 0) == 0,
                         "qk_output is not supported");
    TARE_CHECK_SUPPORTED(!e_.has(k_scale) && !e_.has(v_scale) &&
                             node_.attribute<std::string>("k_quant_type", "NONE") == "NONE" &&
                             node_.attribute<std::string>("v_quant_type", "NONE") == "NONE",
                         "a quantised cache is not supported");
  }

  std::vector<ValueId> queries_keys_and_values() {
    if (e_.has(key)) {
      return {e_.input(query), e_.input(key), e_.input(value)};
    }
    const ValueId head_size =
        e_.add("Div", {e_.size_along(e_.input(query), 2), e_.integer(heads_ + 2 * key_heads_)});
    const ValueId widths =
        e_.add("Mul", {e_.integers({heads_, key_heads_, key_heads_}), head_size});
    return e_.add_node("Split", {e_.input(query), widths}, {{"axis", 2}}, 3).outputs;
  }

  /// Of each query in its cache, as [batch, tokens].
  ValueId positions() {
    const ValueId starts = e_.add("Sub", {lengths_, token_count_});
    return e_.add("Add",
                  {e_.add("Unsqueeze", {starts, e_.integers({1})}), e_.count_to(token_count_)});
  }

  ValueId total() {
    return e_.cast(e_.add("Reshape", {e_.input(total_sequence_length), e_.integers({})}), int64);
  }

  /// In the first prompt, all items count on from the first of them.
  ValueId given_positions() {
    const ValueId given = e_.cast(e_.input(position_ids), int64);
    const ValueId first =
        e_.add("Gather", {e_.add("Reshape", {given, e_.integers({-1})}), e_.integer(0)});
    return e_.add("Where", {e_.add("Equal", {total(), token_count_}),
                            e_.add("Add", {first, e_.count_to(token_count_)}), given});
  }

  ValueId rotated(ValueId x, ValueId places, int64_t heads) {
    return e_.add(
        "com.microsoft.RotaryEmbedding", {x, places, e_.input(cos_cache), e_.input(sin_cache)},
        {{"num_heads", heads}, {"interleaved", int64_t{node_.flag("rotary_interleaved") ? 1 : 0}}});
  }

  ValueId updated(size_t past, ValueId fresh) {
    return e_.add("tare.UpdateCache",
                  {e_.input(past), fresh, lengths_, e_.input(total_sequence_length)},
                  {{"heads", key_heads_}});
  }

  /// The bias and the window, for as many keys as `total_sequence_length` says.
  ValueId mask() {
    const auto window = node_.attribute<int64_t>("local_window_size", -1);
    if (window == -1) {
      return e_.input(attention_bias);
    }
    TARE_CHECK_MODEL(window > 0, "local_window_size is {}; expected -1, or 1 or more", window);
    const ValueId places = e_.add("Unsqueeze", {positions(), e_.integers({1, 3})});
    const ValueId is_near =
        e_.add("Greater", {e_.count_to(total()), e_.add("Sub", {places, e_.integer(window)})});
    return e_.has(attention_bias)
               ? e_.add("Where", {is_near, e_.input(attention_bias),
                                  e_.scalar(-std::numeric_limits<double>::infinity())})
               : is_near;
  }

  Expander& e_;
  const Node& node_;
  int64_t heads_;
  int64_t key_heads_;
  ValueId token_count_ = no_value;
  /// Of each item's cache, with the new tokens.
  ValueId lengths_ = no_value;
};

// A cache in 16 bits stays so, and only the parts that compute are widened.
TARE_OP(com.microsoft.GroupQueryAttention)
    .input("query")
    .input("key", is::optional)
    .input("value", is::optional)
    .input("past_key", is::optional)
    .input("past_value", is::optional)
    .input("seqlens_k", is::index)
    .input("total_sequence_length", is::index)
    .input("cos_cache", is::optional)
    .input("sin_cache", is::optional)
    .input("position_ids", is::index | is::optional)
    .input("attention_bias", is::optional)
    .input("head_sink", is::optional)
    .input("k_scale", is::any_type | is::optional)
    .input("v_scale", is::any_type | is::optional)
    .outputs(std::vector(4, DataType::undefined))
    .attributes<float>({"scale", "softcap"})
    .attributes<int64_t>({"do_rotary", "kv_cache_bit_width", "kv_num_heads", "local_window_size",
                          "num_heads", "qk_output", "rotary_interleaved", "smooth_softmax"})
    .attributes<std::string>({"k_quant_type", "v_quant_type"})
    .keeps_halves()
    .expands([](Expander& e) { GroupQueryExpansion(e).expand(); });

}  // namespace
}  // namespace tare::internal
