// What CausalConvWithState means, and its kernel on the CPU.
#include "ops/state/causal_conv.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

void causal_conv_shapes(const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
  const Shape& x = inputs[0].shape();
  const Shape& weights = inputs[1].shape();
  TARE_CHECK(x.rank() == 3, "expected [batch, channels, length], but got {}", x.to_string());
  TARE_CHECK(weights.rank() == 3 && weights[0] == x[1] && weights[1] == 1 && weights[2] > 0,
             "expected weights of [{}, 1, taps], but got {}", x[1], weights.to_string());
  TARE_CHECK(!inputs.has(2) || inputs[2].shape() == Shape{x[1]},
             "expected a bias of [{}], but got {}", x[1], inputs[2].shape().to_string());
  outputs[0] = x;
  outputs[1] = {x[0], x[1], weights[2] - 1};
  TARE_CHECK(!inputs.has(3) || inputs[3].shape() == outputs[1],
             "expected a state of {}, but got {}", outputs[1].to_string(),
             inputs[3].shape().to_string());
}

TARE_OP(CausalConvWithState)
    .since(27)
    .input("input")
    .input("weight")
    .input("bias", is::optional)
    .input("past_state", is::optional)
    .outputs({DataType::undefined, DataType::undefined}, 2)
    .attributes<std::string>({"activation"})
    .shapes(causal_conv_shapes);
TARE_KERNEL(CausalConvWithState, cpu, CausalConvKernel<OnCpu>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
