// Operators that later opsets renamed, or whose attributes became inputs, as their successors.
#include "core/op/expander.h"

namespace tare::internal {
namespace {

ValueId list_from(Expander& e, std::string_view key) {
  const auto* values = e.node().find<Integers>(key);
  TARE_CHECK_MODEL(values != nullptr, "the attribute '{}' is missing", key);
  return e.integers(*values);
}

void expand_slice(Expander& e) {
  const bool has_axes = e.node().attributes.contains("axes");
  e.give(0, e.add("Slice", {e.input(0), list_from(e, "starts"), list_from(e, "ends"),
                            has_axes ? list_from(e, "axes") : no_value}));
}

void expand_pad(Expander& e) {
  e.give(0, e.add("Pad",
                  {e.input(0), list_from(e, "pads"), e.scalar(e.node().attribute("value", 0.0F))},
                  e.node().only({"mode"})));
}

void expand_top_k(Expander& e) {
  e.add_node("TopK", {e.input(0), e.integers({e.node().required("k")})}, e.node().only({"axis"}), 0)
      .outputs = e.node().outputs;
}

void expand_scatter(Expander& e) {
  e.give(0, e.add("ScatterElements", e.node().inputs, e.node().attributes));
}

void expand_upsample(Expander& e) {
  const ValueId scales = e.has(1) ? e.input(1) : e.floats(e.node().attribute<Floats>("scales", {}));
  Node& resize = e.add_node("Resize", {e.input(0), scales}, e.node().only({"mode"}), 0);
  resize.opset = 10;
  resize.outputs = e.node().outputs;
}

SchemaBuilder older(std::string op, Expansion expansion) {
  return SchemaBuilder(std::move(op)).input("data").expands(expansion).keeps_halves();
}

TARE_SCHEMA = older("Slice", expand_slice).attributes<Integers>({"axes", "ends", "starts"});
TARE_SCHEMA = older("Pad", expand_pad)
                  .since(2)
                  .attributes<Integers>({"pads"})
                  .attributes<float>({"value"})
                  .attributes<std::string>({"mode"});
TARE_SCHEMA = older("TopK", expand_top_k)
                  .outputs({DataType::undefined, DataType::int64}, 2)
                  .attributes<int64_t>({"axis", "k"});
TARE_SCHEMA = older("Scatter", expand_scatter)
                  .since(9)
                  .input("indices", is::index)
                  .input("updates")
                  .attributes<int64_t>({"axis"});
TARE_SCHEMA = older("Upsample", expand_upsample)
                  .since(7)
                  .attributes<Floats>({"scales"})
                  .attributes<std::string>({"mode"});
TARE_SCHEMA = older("Upsample", expand_upsample)
                  .since(9)
                  .input("scales", is::any_type)
                  .attributes<std::string>({"mode"});

}  // namespace
}  // namespace tare::internal
