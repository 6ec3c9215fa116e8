// Into the small types and out of them, with or without scales, on both devices.
#pragma once

#include "ops/elementwise/quantize.h"

namespace tare::internal {

/// Where an element's scale and zero point lie. Either list may be null.
struct SmallScales {
  SmallType type;
  const float* scales;
  const uint8_t* zeros;
  ScaleMap map;
};

struct EncodeJob {
  const float* input;
  uint8_t* output;
  SmallScales by;
  SmallRounding rounding;

  constexpr void operator()(int64_t index) const {
    float value = input[index];
    if (by.scales != nullptr) {
      const int64_t at = by.map(index);
      const float zero = by.zeros != nullptr ? by.type.decode(by.zeros[at]) : 0;
      if (by.type.is_integer()) {
        int8_t steps = 0;
        Quantize::apply(value, by.scales[at], static_cast<int8_t>(zero), steps);
        value = steps;
      } else {
        value = zero != 0 ? value / by.scales[at] + zero : value / by.scales[at];
      }
    }
    output[index] = by.type.encode(value, rounding);
  }
};

struct DecodeJob {
  const uint8_t* input;
  float* output;
  SmallScales by;

  constexpr void operator()(int64_t index) const {
    float value = by.type.decode(input[index]);
    if (by.scales != nullptr) {
      const int64_t at = by.map(index);
      value = (value - (by.zeros != nullptr ? by.type.decode(by.zeros[at]) : 0)) * by.scales[at];
    }
    output[index] = value;
  }
};

/// For tare.Encode and tare.Decode.
template <typename On>
class RecodeKernel final : public Kernel {
 public:
  explicit RecodeKernel(const Node& node)
      : node_(node),
        rounding_{node.flag("saturate", true),
                  node.choice<SmallRounding::Direction>("round_mode", {"up", "down", "nearest"})} {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const ScaleMap map = shapes.inputs().has(1) ? ScaleMap(node_, shapes.inputs()) : ScaleMap();
    return {[this, map](KernelContext& context) {
      constexpr int64_t cost = 8;
      const Inputs inputs = context.inputs();
      const Tensor& input = inputs[0];
      Tensor& output = context.output(0);
      const bool encodes = is_small(output.type());
      const SmallScales by{SmallType(encodes ? output.type() : input.type()),
                           elements_or_null<float>(inputs.find(1)),
                           elements_or_null<uint8_t>(inputs.find(2)), map};
      if (encodes) {
        On(context).for_each(
            input.element_count(), cost,
            EncodeJob{elements<float>(input), elements<uint8_t>(output), by, rounding_});
      } else {
        On(context).for_each(input.element_count(), cost,
                             DecodeJob{elements<uint8_t>(input), elements<float>(output), by});
      }
    }};
  }

 private:
  const Node& node_;
  SmallRounding rounding_;
};

}  // namespace tare::internal
