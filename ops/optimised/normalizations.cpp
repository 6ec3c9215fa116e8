// ONNX Runtime's Skip, Embed and Simplified layer norms, as sums before ONNX's own norms.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

Attributes epsilon_after_a_sum(const Node& node) {
  return {{"epsilon", node.attribute("epsilon", 1e-12F)}};
}

/// The bias comes first, so that both Adds can be the epilogue of the product before them.
ValueId skip_sum(Expander& e, size_t bias) {
  const ValueId biased = e.has(bias) ? e.add("Add", {e.input(0), e.input(bias)}) : e.input(0);
  return e.add("Add", {biased, e.input(1)});
}

void refuse_statistics(const Node& node) {
  TARE_CHECK_SUPPORTED(!node.has_output(1) && !node.has_output(2),
                       "it gives its mean or inv_std_var, which are only for training");
}

void expand_skip_layer_normalization(Expander& e) {
  refuse_statistics(e.node());
  const ValueId sum = skip_sum(e, 4);
  e.give(0,
         e.add("LayerNormalization", {sum, e.input(2), e.input(3)}, epsilon_after_a_sum(e.node())));
  e.give(3, sum);
}

void expand_skip_simplified_layer_normalization(Expander& e) {
  refuse_statistics(e.node());
  const ValueId sum = skip_sum(e, 3);
  e.give(0, e.add("RMSNormalization", {sum, e.input(2)}, epsilon_after_a_sum(e.node())));
  e.give(3, sum);
}

void expand_simplified_layer_normalization(Expander& e) {
  e.give(0, e.add("RMSNormalization", e.node().inputs, e.node().attributes));
}

void type_of_the_scale(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  model.values[node.outputs[0]].type = model.values[node.inputs[1]].type;
}

namespace embed {
enum Input : uint8_t {
  word_ids,
  segment_ids,
  words,
  positions,
  segments,
  scale,
  bias,
  mask,
  position_ids
};
}  // namespace embed

/// How many tokens of each item the mask keeps, or zeros if there is none.
ValueId kept_token_counts(Expander& e) {
  const ValueId kept =
      e.has(embed::mask)
          ? e.cast(
                e.add("Equal", {e.input(embed::mask), e.scalar(1, e.type_of_input(embed::mask))}),
                DataType::int32)
          : e.add("Expand",
                  {e.scalar(0, DataType::int32), e.add("Shape", {e.input(embed::word_ids)})});
  return e.add("ReduceSum", {kept, e.integers({1})}, {{"keepdims", 0}});
}

void expand_embed_layer_normalization(Expander& e) {
  using namespace embed;
  TARE_CHECK_MODEL(e.has(segment_ids) == e.has(segments),
                   "it has only one of segment_ids and segment_embedding");
  const ValueId places =
      e.has(position_ids) ? e.input(position_ids) : e.count_to(e.size_along(e.input(word_ids), 1));
  ValueId sum = e.add("Add", {e.add("Gather", {e.input(words), e.input(word_ids)}),
                              e.add("Gather", {e.input(positions), places})});
  if (e.has(segments)) {
    sum = e.add("Add", {sum, e.add("Gather", {e.input(segments), e.input(segment_ids)})});
  }
  e.give(0, e.add("LayerNormalization", {sum, e.input(scale), e.input(bias)},
                  epsilon_after_a_sum(e.node())));
  if (e.node().has_output(1)) {
    e.give(1, kept_token_counts(e));
  }
  e.give(2, sum);
}

SchemaBuilder skip_normalization(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("input")
      .input("skip")
      .input("gamma")
      .outputs({DataType::undefined, DataType::float32, DataType::float32, DataType::undefined})
      .attributes<float>({"epsilon"});
}

TARE_SCHEMA = skip_normalization("com.microsoft.SkipLayerNormalization")
                  .input("beta", is::optional)
                  .input("bias", is::optional)
                  .expands(expand_skip_layer_normalization);
TARE_SCHEMA = skip_normalization("com.microsoft.SkipSimplifiedLayerNormalization")
                  .input("bias", is::optional)
                  .expands(expand_skip_simplified_layer_normalization);
// ONNX Runtime puts this one in ONNX's own domain.
TARE_OP(SimplifiedLayerNormalization)
    .input("X")
    .input("scale", is::any_type)
    .attributes<float>({"epsilon"})
    .attributes<int64_t>({"axis", "stash_type"})
    .types(type_of_the_scale)
    .expands(expand_simplified_layer_normalization);
// Its tables may stay in 16 bits, since only the rows that it picks need widening.
TARE_OP(com.microsoft.EmbedLayerNormalization)
    .input("input_ids", is::index)
    .input("segment_ids", is::index | is::optional)
    .input("word_embedding")
    .input("position_embedding")
    .input("segment_embedding", is::optional)
    .input("gamma")
    .input("beta")
    .input("mask", is::index | is::optional)
    .input("position_ids", is::index | is::optional)
    .outputs({DataType::undefined, DataType::int32, DataType::undefined})
    .attributes<float>({"epsilon"})
    .attributes<int64_t>({"mask_index_type"})
    .keeps_halves()
    .expands(expand_embed_layer_normalization);

}  // namespace
}  // namespace tare::internal
