// ONNX Runtime's Gelu family, as ONNX's own activations.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

/// With the bias, if the node has one.
ValueId biased_input(Expander& e) {
  return e.has(1) ? e.add("Add", {e.input(0), e.input(1)}) : e.input(0);
}

void expand_exact_gelu(Expander& e) { e.give(0, e.add("Gelu", {biased_input(e)})); }

void expand_fast_gelu(Expander& e) {
  e.give(0, e.add("Gelu", {biased_input(e)}, {{"approximate", std::string("tanh")}}));
}

void expand_quick_gelu(Expander& e) {
  e.give(0, e.add("Swish", {e.input(0)}, {{"alpha", e.node().attribute("alpha", 1.702F)}}));
}

TARE_OP(com.microsoft.Gelu).input("X").expands(expand_exact_gelu);
TARE_OP(com.microsoft.BiasGelu).input("A").input("B").expands(expand_exact_gelu);
TARE_OP(com.microsoft.FastGelu).input("X").input("bias", is::optional).expands(expand_fast_gelu);
TARE_OP(com.microsoft.QuickGelu).input("X").attributes<float>({"alpha"}).expands(expand_quick_gelu);

}  // namespace
}  // namespace tare::internal
