// What the reductions and the global pools mean.
#include "ops/reduce/reduce.h"

#include "ops/shape/integer_list.h"

namespace tare::internal::reduce {

AxisSet reduced_axes(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const AxisSet all = AxisSet().set() >> (Shape::max_rank - input.rank());
  if (node.op.starts_with("Global")) {
    TARE_CHECK(input.rank() >= 3, "expected an input with 3 axes or more, but got {}",
               input.to_string());
    return AxisSet(all).reset(0).reset(1);
  }
  const AxisSet axes = resolve_axes(integer_list(node, "axes", inputs, 1), input.rank());
  return axes.any() || node.flag("noop_with_empty_axes") ? axes : all;
}

Walks Walks::of(const Node& node, Inputs inputs) {
  const Tensor& input = inputs[0];
  const AxisSet axes = reduced_axes(node, inputs);
  Shape kept = input.shape();
  Shape reduced = input.shape();
  for (int axis = 0; axis < input.shape().rank(); ++axis) {
    (axes[axis] ? kept : reduced)[axis] = 1;
  }
  const Strides strides = strides_of(input.shape(), input.layout());
  return {{kept, {strides, strides_of(kept)}}, {reduced, {strides}}, reduced.element_count()};
}

namespace {

Shape reduced_shape(const Node& node, Inputs inputs) {
  const AxisSet axes = reduced_axes(node, inputs);
  const bool keep = node.flag("keepdims", true);
  Shape shape;
  for (int axis = 0; axis < inputs[0].shape().rank(); ++axis) {
    if (keep || !axes[axis]) {
      shape.push_back(axes[axis] ? 1 : inputs[0].shape()[axis]);
    }
  }
  return shape;
}

std::optional<Reach> reduced_reach(const Node& node, Inputs inputs, const Shape& /*output*/,
                                   int axis) {
  const AxisSet axes = reduced_axes(node, inputs);
  for (int own = 0; own <= axis && !node.flag("keepdims", true); ++own) {
    axis += axes[own] ? 1 : 0;
  }
  return Reach{{axis}};
}

SchemaBuilder reduction(std::string op) {
  return SchemaBuilder(std::move(op))
      .input("data")
      .attributes<int64_t>({"keepdims"})
      .shape(reduced_shape)
      .reaches(reduced_reach);
}

const auto with_attribute = Operators::register_each<SchemaRegistration>([]<typename Operator> {
  return SchemaBuilder(reduction(Operator::name).template attributes<Integers>({"axes"}));
});

const auto with_input = Operators::register_each<SchemaRegistration>([]<typename Operator> {
  return SchemaBuilder(reduction(Operator::name)
                           .since(Operator::axes_input_since)
                           .input("axes", is::sizes | is::optional)
                           .template attributes<int64_t>({"noop_with_empty_axes"}));
});

TARE_OP(GlobalAveragePool).input("X").shape(reduced_shape).reaches(reduced_reach);
TARE_OP(GlobalMaxPool).input("X").shape(reduced_shape).reaches(reduced_reach);

}  // namespace
}  // namespace tare::internal::reduce
