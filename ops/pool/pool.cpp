// What the pools mean.
#include "core/op/expander.h"
#include "ops/conv/window.h"

namespace tare::internal {
namespace {

Shape pool_shape(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  return WindowAttributes(node).over(input).output_shape(input[0], input[1]);
}

std::optional<Reach> pool_reach(const Node& node, Inputs inputs, const Shape& /*output*/,
                                int axis) {
  return WindowAttributes(node).over(inputs[0].shape()).reach(axis);
}

void expand_lp_pool(Expander& e) {
  const auto p = static_cast<double>(e.node().attribute<int64_t>("p", 2));
  TARE_CHECK_MODEL(p >= 1, "p is {}; expected 1 or more", p);
  const ValueId powers = e.add("Pow", {e.add("Abs", {e.input(0)}), e.scalar(p)});
  ValueId sums = no_value;
  if (e.node().op == "LpPool") {
    Attributes window = e.node().attributes;
    window.erase("p");
    sums = e.add("tare.SumPool", {powers}, window);
  } else {
    const ValueId sizes = e.add("Shape", {powers}, {{"start", 2}});
    sums = e.add("Mul", {e.add("GlobalAveragePool", {powers}),
                         e.cast(e.add("ReduceProd", {sizes}), e.type_of_input(0))});
  }
  e.give(0, e.add("Pow", {sums, e.scalar(1 / p)}));
}

SchemaBuilder windowed(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("X")
      .attributes<std::string>({"auto_pad"})
      .attributes<int64_t>({"ceil_mode"})
      .attributes<Integers>({"dilations", "kernel_shape", "pads", "strides"});
}

SchemaBuilder pool(std::string op) {
  return windowed(std::move(op)).shape(pool_shape).reaches(pool_reach);
}

TARE_SCHEMA = pool("MaxPool")
                  .outputs({DataType::undefined, DataType::int64})
                  .attributes<int64_t>({"storage_order"});
TARE_SCHEMA = pool("AveragePool").attributes<int64_t>({"count_include_pad"});
TARE_SCHEMA = pool("tare.SumPool");
TARE_SCHEMA = windowed("LpPool").since(2).attributes<int64_t>({"p"}).expands(expand_lp_pool);
TARE_OP(GlobalLpPool).since(2).input("X").attributes<int64_t>({"p"}).expands(expand_lp_pool);

}  // namespace
}  // namespace tare::internal
