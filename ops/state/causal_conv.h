// CausalConvWithState, for both devices: a depthwise convolution over the past and the present.
#pragma once

#include <cmath>

#include "core/op/kernel.h"

namespace tare::internal {

/// Each channel's state and then its input, as one line.
struct CausalLines {
  const float* input;
  /// Null for zeros.
  const float* past;
  int64_t length;
  int64_t past_length;

  constexpr float at(int64_t line, int64_t position) const {
    if (position >= past_length) {
      return input[line * length + position - past_length];
    }
    return past != nullptr ? past[line * past_length + position] : 0;
  }
};

struct ConvolveCausally {
  CausalLines lines;
  const float* weights;
  /// May be null.
  const float* bias;
  float* output;
  int64_t channels;
  bool swishes;

  constexpr void operator()(int64_t index) const {
    const int64_t line = index / lines.length;
    const int64_t channel = line % channels;
    const int64_t taps = lines.past_length + 1;
    float sum = bias != nullptr ? bias[channel] : 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      sum += weights[channel * taps + tap] * lines.at(line, index % lines.length + tap);
    }
    output[index] = swishes ? sum / (1 + std::exp(-sum)) : sum;
  }
};

struct KeepLatest {
  CausalLines lines;
  float* state;

  constexpr void operator()(int64_t index) const {
    state[index] = lines.at(index / lines.past_length, lines.length + index % lines.past_length);
  }
};

template <typename On>
class CausalConvKernel final : public SimpleKernel {
 public:
  explicit CausalConvKernel(const Node& node)
      : swishes_(node.choice<int>("activation", {"none", "silu", "swish"}) != 0) {}

 private:
  void run(KernelContext& context) const override {
    const Inputs inputs = context.inputs();
    Tensor& output = context.output(0);
    Tensor& state = context.output(1);
    const CausalLines lines{elements<float>(inputs[0]), elements_or_null<float>(inputs.find(3)),
                            output.shape()[2], state.shape()[2]};
    On on(context);
    on.for_each(
        output.element_count(), lines.past_length + 8,
        ConvolveCausally{lines, elements<float>(inputs[1]), elements_or_null<float>(inputs.find(2)),
                         elements<float>(output), output.shape()[1], swishes_});
    on.for_each(state.element_count(), 4, KeepLatest{lines, elements<float>(state)});
  }

  bool swishes_;
};

}  // namespace tare::internal
