// The normalizations that are expansions into other operators.
#include "core/op/expander.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

Shape in_groups_shape(const Node& node, Inputs inputs) {
  return in_groups(node, inputs[0].shape());
}

Shape group_normalization_shape(const Node& node, Inputs inputs) {
  const Shape rows = in_groups_shape(node, inputs);
  const Shape expected{scales_groups(node) ? rows[1] : inputs[0].shape()[1]};
  TARE_CHECK(inputs[1].shape() == expected && inputs[2].shape() == expected,
             "expected a scale and a bias of shape {}, but got {} and {}", expected.to_string(),
             inputs[1].shape().to_string(), inputs[2].shape().to_string());
  return inputs[0].shape();
}

Shape rms_normalization_shape(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  resolve_axis(node.attribute<int64_t>("axis", -1), x.rank());
  TARE_CHECK(broadcast_shapes(x, inputs[1].shape()) == x, "cannot scale {} by {}", x.to_string(),
             inputs[1].shape().to_string());
  return x;
}

ValueId scaled_and_shifted(Expander& e, ValueId x) {
  const ValueId scaled = e.add("Mul", {x, e.along_axis(e.input(1), x, 1)});
  return e.add("Add", {scaled, e.along_axis(e.input(2), x, 1)});
}

/// With no num_groups, as in InstanceNormalization, each channel is a group.
void expand_group_normalization(Expander& e) {
  const Node& node = e.node();
  expect_float32_stash(node);
  const Attributes groups = node.op == "GroupNormalization"
                                ? Attributes{{"num_groups", node.required("num_groups")}}
                                : Attributes();
  const ValueId rows = e.add("tare.InGroups", {e.input(0)}, groups);
  // A whole row of ones, which is what the fast engines take.
  const ValueId ones = e.add("Expand", {e.scalar(1), e.add("Shape", {rows}, {{"start", -1}})});
  const ValueId normal = e.add("LayerNormalization", {rows, ones}, node.only({"epsilon"}));
  e.give(0, scales_groups(node) ? e.shaped_like(scaled_and_shifted(e, normal), e.input(0))
                                : scaled_and_shifted(e, e.shaped_like(normal, e.input(0))));
}

void expand_rms_normalization(Expander& e) {
  expect_float32_stash(e.node());
  const ValueId x = e.input(0);
  const ValueId rows = e.add("Flatten", {x}, {{"axis", e.node().attribute<int64_t>("axis", -1)}});
  const ValueId mean = e.add("Div", {e.add("ReduceSumSquare", {rows, e.integers({1})}),
                                     e.cast(e.size_along(rows, 1), e.type_of_input(0))});
  const ValueId root =
      e.add("Sqrt", {e.add("Add", {mean, e.scalar(e.node().attribute("epsilon", 1e-5F))})});
  const ValueId normal = e.cast(e.shaped_like(e.add("Div", {rows, root}), x), e.type_of_input(1));
  e.give(0, e.shaped_like(e.add("Mul", {normal, e.input(1)}), x));
}

void expand_mean_variance_normalization(Expander& e) {
  const ValueId axes = e.integers(e.node().attribute<Integers>("axes", {0, 2, 3}));
  const ValueId centred = e.add("Sub", {e.input(0), e.add("ReduceMean", {e.input(0), axes})});
  const ValueId variance = e.add("ReduceMean", {e.add("Mul", {centred, centred}), axes});
  e.give(0, e.add("Div", {centred, e.add("Add", {e.add("Sqrt", {variance}), e.scalar(1e-9)})}));
}

/// A vector of zeros stays as it is.
void expand_lp_normalization(Expander& e) {
  const auto p = e.node().attribute<int64_t>("p", 2);
  TARE_CHECK_MODEL(p == 1 || p == 2, "p is {}; expected 1 or 2", p);
  const ValueId norm = e.add(p == 1 ? "ReduceL1" : "ReduceL2",
                             {e.input(0), e.integers({e.node().attribute<int64_t>("axis", -1)})});
  const ValueId divisor = e.add("Where", {e.add("Equal", {norm, e.scalar(0)}), e.scalar(1), norm});
  e.give(0, e.add("Div", {e.input(0), divisor}));
}

/// The channels become the rows of a picture, which a pool slides down.
void expand_local_response_normalization(Expander& e) {
  const Node& node = e.node();
  const int64_t size = node.required("size");
  TARE_CHECK_MODEL(size >= 1, "size is {}; expected 1 or more", size);
  const ValueId x = e.input(0);
  const ValueId squares =
      e.add("Unsqueeze", {e.add("tare.InGroups", {e.add("Mul", {x, x})}), e.integers({1})});
  const ValueId mean = e.add("AveragePool", {squares},
                             {{"kernel_shape", Integers{size, 1}},
                              {"pads", Integers{(size - 1) / 2, 0, size / 2, 0}},
                              {"count_include_pad", 1}});
  const ValueId base = e.add("Add", {e.add("Mul", {mean, e.scalar(node.attribute("alpha", 1e-4F))}),
                                     e.scalar(node.attribute("bias", 1.0F))});
  const ValueId divisor = e.add("Pow", {base, e.scalar(node.attribute("beta", 0.75F))});
  e.give(0, e.add("Div", {x, e.shaped_like(divisor, x)}));
}

SchemaBuilder per_channel(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("X")
      .input("scale")
      .input("bias")
      .attributes<float>({"epsilon"})
      .shape(group_normalization_shape)
      .expands(expand_group_normalization);
}

void scale_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type = model.values[node.inputs[1]].type;
}

TARE_SCHEMA = helper_view("tare.InGroups", in_groups_shape).attributes<int64_t>({"num_groups"});
TARE_SCHEMA = per_channel("InstanceNormalization").since(6);
TARE_SCHEMA =
    per_channel("GroupNormalization").since(18).attributes<int64_t>({"num_groups", "stash_type"});
// An InstanceNormalization of the input reshaped to [N, num_groups, -1], under the input's shape.
// Only a pass makes it, and only where an engine takes it.
TARE_SCHEMA = SchemaBuilder("tare.NormalizeGroups")
                  .since(0)
                  .input("X")
                  .input("scale")
                  .input("bias")
                  .attributes<float>({"epsilon"})
                  .attributes<int64_t>({"num_groups"})
                  .shape(group_normalization_shape);
TARE_OP(RMSNormalization)
    .since(23)
    .input("X")
    .input("scale", is::any_type)
    .attributes<float>({"epsilon"})
    .attributes<int64_t>({"axis", "stash_type"})
    .types(scale_type)
    .shape(rms_normalization_shape)
    .expands(expand_rms_normalization);
TARE_OP(MeanVarianceNormalization)
    .since(9)
    .input("X")
    .attributes<Integers>({"axes"})
    .expands(expand_mean_variance_normalization);
TARE_OP(LpNormalization)
    .input("input")
    .attributes<int64_t>({"axis", "p"})
    .expands(expand_lp_normalization);
TARE_OP(LRN)
    .input("X")
    .attributes<float>({"alpha", "beta", "bias"})
    .attributes<int64_t>({"size"})
    .expands(expand_local_response_normalization);

}  // namespace
}  // namespace tare::internal
