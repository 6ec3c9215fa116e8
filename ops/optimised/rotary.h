// com.microsoft.RotaryEmbedding, for both devices. Each head of each token is one job.
#pragma once

#include "core/op/device_queue.h"
#include "core/op/kernel.h"
#include "ops/optimised/integer_input.h"

namespace tare::internal {

struct RotarySizes {
  int64_t heads = 0;
  int64_t tokens = 0;
  int64_t head_size = 0;
  /// The rest of a head is left as it is.
  int64_t pairs = 0;
  /// Of the tables.
  int64_t position_count = 0;
  /// The input is [batch, heads, tokens, size], and not [batch, tokens, heads x size].
  bool is_by_heads = false;
  /// One position is given, and the later tokens follow on from it.
  bool counts_on = false;
  /// Between the positions of two items.
  int64_t position_stride = 0;
  bool is_interleaved = false;

  RotarySizes(const Node& node, Inputs inputs);
};

struct RotateHead {
  RotarySizes sizes;
  const float* input;
  IntegerInput positions;
  const float* cosines;
  const float* sines;
  float* output;
  Fault fault;

  constexpr void operator()(int64_t head) const {
    const int64_t item = head / (sizes.heads * sizes.tokens);
    const int64_t token = (sizes.is_by_heads ? head : head / sizes.heads) % sizes.tokens;
    const int64_t given = positions[sizes.counts_on ? 0 : item * sizes.position_stride + token];
    const int64_t lead = sizes.counts_on ? token : 0;
    if (given < 0 || given >= sizes.position_count - lead) {
      fault.raise();
      return;
    }
    const int64_t start = head * sizes.head_size;
    if (sizes.is_interleaved) {
      rotate<2>(start, 1, (given + lead) * sizes.pairs);
    } else {
      rotate<1>(start, sizes.pairs, (given + lead) * sizes.pairs);
    }
    for (int64_t at = start + 2 * sizes.pairs; at < start + sizes.head_size; ++at) {
      output[at] = input[at];
    }
  }

  /// Pairs start `step` apart, and their two halves lie `gap` apart.
  template <int64_t step>
  constexpr void rotate(int64_t start, int64_t gap, int64_t angles) const {
    for (int64_t pair = 0; pair < sizes.pairs; ++pair) {
      const int64_t at = start + pair * step;
      const float first = input[at];
      const float second = input[at + gap];
      const float cosine = cosines[angles + pair];
      const float sine = sines[angles + pair];
      output[at] = first * cosine - second * sine;
      output[at + gap] = first * sine + second * cosine;
    }
  }
};

template <typename On>
class RotaryKernel final : public Kernel {
 public:
  explicit RotaryKernel(const Node& node) : node_(node) {
    TARE_CHECK_SUPPORTED(!node.flag("is_packed_batching"), "is_packed_batching is 1; expected 0");
    TARE_CHECK_SUPPORTED(node.attribute("scale", 1.0F) == 1, "scale is {}; expected 1",
                         node.attribute("scale", 1.0F));
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[sizes = RotarySizes(node_, shapes.inputs())](KernelContext& context) {
      On on(context);
      const Tensor& input = context.input(0);
      on.for_each(input.element_count() / sizes.head_size, sizes.head_size,
                  RotateHead{sizes, elements<float>(input), IntegerInput(context.input(1)),
                             elements<float>(context.input(2)), elements<float>(context.input(3)),
                             elements<float>(context.output(0)),
                             on.fault("a position is negative, or past the sines and cosines")});
    }};
  }

 private:
  const Node& node_;
};

}  // namespace tare::internal
