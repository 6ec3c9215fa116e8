// The quantized twins of the operators that ONNX Runtime's optimiser writes for transformers.
#include "ops/optimised/multi_head_attention.h"

namespace tare::internal {
namespace {

constexpr unsigned integers_if_any = is::any_type | is::optional;

void expand_quantized_attention(Expander& e) {
  const ValueId projections =
      e.add("tare.IntegerMatMul",
            {e.input(0), e.input(1), e.input(2), e.input(6), e.input(7), e.input(3), e.input(4)});
  attend_to_projections(e,
                        {.projections = projections, .mask_index = e.input(5), .past = e.input(8)});
}

/// Three tables, gamma and beta come first, then their scales, and then their zero points.
void expand_quantized_embedding(Expander& e) {
  std::vector<ValueId> inputs(e.node().inputs.begin(), e.node().inputs.begin() + 8);
  for (size_t input = 2; input < 7; ++input) {
    if (e.has(input)) {
      inputs[input] =
          e.add("DequantizeLinear", {e.input(input), e.input(input + 6), e.input(input + 11)});
    }
  }
  const std::vector<ValueId> outputs =
      e.add_node("com.microsoft.EmbedLayerNormalization", inputs, e.node().attributes, 2).outputs;
  e.give(0, outputs[0]);
  e.give(1, outputs[1]);
}

TARE_SCHEMA = with_projected_attention_attributes(SchemaBuilder("com.microsoft.QAttention"))
                  .input("input", is::any_type)
                  .input("weight", is::any_type)
                  .input("bias")
                  .input("input_scale")
                  .input("weight_scale")
                  .input("mask_index", is::index | is::optional)
                  .input("input_zero_point", integers_if_any)
                  .input("weight_zero_point", integers_if_any)
                  .input("past", is::optional)
                  .outputs(std::vector(2, DataType::undefined))
                  .expands(expand_quantized_attention);

TARE_OP(com.microsoft.QEmbedLayerNormalization)
    .input("input_ids", is::index)
    .input("segment_ids", is::index | is::optional)
    .input("word_embedding_quant", is::any_type)
    .input("position_embedding_quant", is::any_type)
    .input("segment_embedding", integers_if_any)
    .input("gamma_quant", is::any_type)
    .input("beta_quant", is::any_type)
    .input("mask", is::index | is::optional)
    .input("word_embedding_scale")
    .input("position_embedding_scale")
    .input("segment_embedding_scale", is::optional)
    .input("gamma_scale")
    .input("beta_scale")
    .input("word_embedding_zero_point", is::any_type)
    .input("position_embedding_zero_point", is::any_type)
    .input("segment_embedding_zero_point", integers_if_any)
    .input("gamma_zero_point", is::any_type)
    .input("beta_zero_point", is::any_type)
    .outputs({DataType::float32, DataType::int32})
    .attributes<float>({"epsilon"})
    .expands(expand_quantized_embedding);

}  // namespace
}  // namespace tare::internal
