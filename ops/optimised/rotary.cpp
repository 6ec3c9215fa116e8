#include "ops/optimised/rotary.h"

#include "ops/attention/attention.h"
#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

Shape rotated_shape(const Node& node, Inputs inputs) {
  [[maybe_unused]] const RotarySizes checked(node, inputs);
  return inputs[0].shape();
}

TARE_OP(com.microsoft.RotaryEmbedding)
    .input("input")
    .input("position_ids", is::index)
    .input("cos_cache")
    .input("sin_cache")
    .attributes<float>({"scale"})
    .attributes<int64_t>({"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim"})
    .shape(rotated_shape);
TARE_KERNEL(com.microsoft.RotaryEmbedding, cpu, RotaryKernel<OnCpu>)
    .types(Float32Type::values)
    .in_place();

}  // namespace

RotarySizes::RotarySizes(const Node& node, Inputs inputs)
    : is_by_heads(inputs[0].shape().rank() == 4), is_interleaved(node.flag("interleaved")) {
  const Shape& input = inputs[0].shape();
  const Shape& table = inputs[2].shape();
  TARE_CHECK(table.rank() == 2 && table[1] > 0 && table == inputs[3].shape(),
             "expected a row of cosines and one of sines for each position, but got {} and {}",
             table.to_string(), inputs[3].shape().to_string());
  position_count = table[0];
  pairs = table[1];

  auto given_heads = node.attribute<int64_t>("num_heads", 0);
  if (given_heads == 0 && input.rank() == 3) {
    given_heads = input[2] / pairs / 2;
  }
  const Shape x = by_heads(input, is_by_heads ? 0 : given_heads);
  heads = x[1];
  tokens = x[2];
  head_size = x[3];
  const auto rotated = node.attribute<int64_t>("rotary_embedding_dim", 0);
  TARE_CHECK(pairs <= head_size / 2 && (rotated == 0 || rotated == 2 * pairs),
             "cannot rotate {} of a head's {} values by sines of shape {}",
             rotated != 0 ? rotated : head_size, head_size, table.to_string());

  const Shape& positions = inputs[1].shape();
  counts_on = positions.rank() < 2 && positions.element_count() == 1;
  TARE_CHECK(counts_on || positions == Shape({x[0], tokens}) || positions == Shape({1, tokens}),
             "expected positions of shape [1] or [{}, {}], but got {}", x[0], tokens,
             positions.to_string());
  position_stride = counts_on || positions[0] == 1 ? 0 : tokens;
}

}  // namespace tare::internal
