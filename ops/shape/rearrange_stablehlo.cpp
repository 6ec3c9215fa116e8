// Transpose, Slice, Expand, Tile, Pad, Concat and Split in StableHLO.
#include "ops/shape/rearrange.h"
#include "ops/tpu/form.h"

namespace tare::internal::hlo {
namespace {

Array write_transpose(FormContext& c) {
  Integers order = schema_of(c.node).axis_order(c.node, c[0].rank());
  for (int64_t& axis : order) {
    axis = resolve_axis(axis, c[0].rank());
  }
  return transpose(c[0], order);
}

Array write_slice(FormContext& c) {
  const Selection selection = sliced_selection(c.inputs());
  const Shape& whole = c[0].shape;
  const Strides strides = strides_of(whole);
  Integers starts;
  Integers steps;
  Integers backwards;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t start = selection.offset / strides[axis] % whole[axis];
    const int64_t step = selection.strides[axis] / strides[axis];
    starts.push_back(step > 0 ? start : start + (selection.shape[axis] - 1) * step);
    steps.push_back(std::abs(step));
    if (step < 0) {
      backwards.push_back(axis);
    }
  }
  return reverse(slice(c[0], starts, selection.shape, steps), backwards);
}

Array write_tile(FormContext& c) {
  Array x = c[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape;
    shape[axis] = c.output_shape()[axis];
    if (shape != x.shape) {
      const AxisSplit around(x.shape, axis);
      const int64_t block = around.length * around.inner;
      x = reshape(broadcast(reshape(x, {around.outer, 1, block}),
                            {around.outer, shape[axis] / around.length, block}),
                  shape);
    }
  }
  return x;
}

Array write_pad(FormContext& c) {
  const Padding padding(pad_mode(c.node), c.inputs());
  const Shape& shape = c.output_shape();
  Array x = c[0];
  if (padding.mode != PadMode::constant) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const auto source_of = [&](int64_t position) { return padding.source_of(axis, position); };
      x = padding.keeps(axis) ? x : remap(x, axis, shape[axis], source_of);
    }
    return x;
  }
  Integers firsts;
  Integers starts;
  Shape kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    firsts.push_back(padding.first[axis]);
    starts.push_back(std::clamp<int64_t>(padding.before[axis], 0, shape[axis]));
    kept.push_back(padding.kept[axis]);
  }
  const Array filler =
      pad_constant_input(c.inputs()) ? reshape(c[2], {}) : c.function.scalar(x.type, 0);
  return pad(slice(x, firsts, kept), filler, starts, shape);
}

Array write_concat(FormContext& c) {
  return join_along(c.arrays(), resolve_axis(c.node.required("axis"), c[0].rank()));
}

Array write_split(FormContext& c) {
  const int axis = resolve_axis(c.node.attribute<int64_t>("axis", 0), c[0].rank());
  Integers starts(c[0].rank());
  const Array first = slice(c[0], starts, c.output_shape(0));
  for (size_t part = 1; part < c.node.outputs.size(); ++part) {
    starts[axis] += c.output_shape(part - 1)[axis];
    c.give(part, slice(c[0], starts, c.output_shape(part)));
  }
  return first;
}

TARE_STABLEHLO("Transpose", write_transpose);
TARE_STABLEHLO(to_channels_first, write_transpose);
TARE_STABLEHLO(to_channels_last, write_transpose);
TARE_STABLEHLO("Slice", write_slice);
TARE_STABLEHLO("Expand", [](FormContext& c) { return broadcast(c[0], c.output_shape()); });
TARE_STABLEHLO("Tile", write_tile);
TARE_STABLEHLO("Pad", write_pad);
TARE_STABLEHLO("Concat", write_concat);
TARE_STABLEHLO("Split", write_split);

}  // namespace
}  // namespace tare::internal::hlo
