// QuantizeLinear and DequantizeLinear, for both devices.
#pragma once

#include "core/tensor/axes.h"
#include "ops/elementwise/expression.h"

namespace tare::internal {

using QuantizedTypes = TypeList<int8_t, uint8_t, int16_t, uint16_t>;
using DequantizedTypes = QuantizedTypes::With<int32_t>;

/// Which scale and zero point go with an element.
struct ScaleMap {
  int64_t length = 1;
  int64_t inner = 1;
  /// 0 for one scale at each position on the axis.
  int64_t block = 0;

  /// For a single scale.
  ScaleMap() = default;
  /// Checks the shapes of a node's inputs.
  ScaleMap(const Node& node, Inputs inputs);

  constexpr int64_t operator()(int64_t index) const {
    const int64_t position = index / inner % length;
    if (block == 0) {
      return position;
    }
    const int64_t blocks = (length - 1) / block + 1;
    return (index / inner / length * blocks + position / block) * inner + index % inner;
  }
};

struct Quantize {
  template <typename Q>
  static constexpr void apply(float x, float scale, Q zero, Q& result) {
    // Floats this large are 1 apart, so the sum rounds to even, in a loop that can be vectorised.
    constexpr float rounder = 0x1.8p23F;
    const auto low = static_cast<float>(std::numeric_limits<Q>::lowest() - zero);
    const auto high = static_cast<float>(std::numeric_limits<Q>::max() - zero);
    const float steps = x / scale;
    const float not_below = steps > low ? steps : low;
    const float within = not_below < high ? not_below : high;
    result = static_cast<Q>(static_cast<int32_t>((within + rounder) - rounder) + zero);
  }
};

struct Dequantize {
  template <typename Q>
  static constexpr void apply(Q x, float scale, Q zero, float& result) {
    result = static_cast<float>(wrapping_subtract<int32_t>(x, zero)) * scale;
  }
};

template <typename Operator, typename In, typename Q, typename Out, bool has_one_scale>
struct Rescale {
  const In* input;
  const float* scales;
  /// May be null.
  const Q* zeros;
  Out* output;
  ScaleMap map;

  constexpr void operator()(int64_t index) const {
    const int64_t at = has_one_scale ? 0 : map(index);
    Operator::apply(input[index], scales[at], zeros != nullptr ? zeros[at] : Q{0}, output[index]);
  }
};

template <typename On, typename Operator>
class RescaleKernel final : public Kernel {
 public:
  explicit RescaleKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    void (*loop)(const ScaleMap&, KernelContext&) = nullptr;
    if constexpr (std::is_same_v<Operator, Quantize>) {
      QuantizedTypes::visit(shapes.output(0).type(),
                            [&]<typename Q>() { loop = rescale<float, Q, Q>; });
    } else {
      DequantizedTypes::visit(shapes.input(0).type(),
                              [&]<typename Q>() { loop = rescale<Q, Q, float>; });
    }
    return {[loop, map = ScaleMap(node_, shapes.inputs())](KernelContext& context) {
      loop(map, context);
    }};
  }

 private:
  template <typename In, typename Q, typename Out>
  static void rescale(const ScaleMap& map, KernelContext& context) {
    const Inputs inputs = context.inputs();
    const Rescale<Operator, In, Q, Out, true> job{
        elements<In>(inputs[0]), elements<float>(inputs[1]), elements_or_null<Q>(inputs.find(2)),
        elements<Out>(context.output(0)), map};
    if (inputs[1].element_count() == 1) {
      On(context).for_each(inputs[0].element_count(), 1, job);
    } else {
      On(context).for_each(
          inputs[0].element_count(), 8,
          Rescale<Operator, In, Q, Out, false>{job.input, job.scales, job.zeros, job.output, map});
    }
  }

  const Node& node_;
};

/// The same kernel for nodes with one scale, where the order of the elements does not matter.
EngineBuilder in_any_layout(EngineBuilder engine);

}  // namespace tare::internal
