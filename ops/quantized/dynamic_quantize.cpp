// What DynamicQuantizeLinear means.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

void expand_dynamic_quantize(Expander& e) {
  const auto extreme = [&](std::string reduction, std::string choice) {
    return e.add(std::move(choice),
                 {e.add(std::move(reduction), {e.input(0)}, {{"keepdims", 0}}), e.scalar(0)});
  };
  const ValueId least = extreme("ReduceMin", "Min");
  const ValueId range = e.add("Sub", {extreme("ReduceMax", "Max"), least});
  const ValueId scale = e.add("Where", {e.add("Equal", {range, e.scalar(0)}), e.scalar(1),
                                        e.add("Div", {range, e.scalar(255)})});
  const ValueId zero = e.add("QuantizeLinear", {e.add("Neg", {least}), scale});
  e.give(0, e.add("QuantizeLinear", {e.input(0), scale, zero}));
  e.give(1, scale);
  e.give(2, zero);
}

TARE_OP(DynamicQuantizeLinear)
    .since(11)
    .input("x")
    .outputs({DataType::uint8, DataType::float32, DataType::uint8}, 3)
    .shapes([](const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
      outputs[0] = inputs[0].shape();
    })
    .expands(expand_dynamic_quantize);

}  // namespace
}  // namespace tare::internal
