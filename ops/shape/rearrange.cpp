// What the operators mean that rearrange one tensor: Transpose, Slice, Expand, Tile and Pad.
#include "ops/shape/rearrange.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/op/schema.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// The axes that an optional input lists, or else the first `count`.
Integers listed_axes(Inputs inputs, size_t input, size_t count) {
  Integers axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  if (inputs.has(input)) {
    axes = read_integers(inputs[input]);
  }
  resolve_axes(axes, inputs[0].shape().rank());
  return axes;
}

struct Span {
  int64_t start;
  int64_t length;
};

Span slice_axis(int64_t size, int64_t start, int64_t end, int64_t step) {
  TARE_CHECK(step != 0, "a step is 0");
  if (size == 0) {
    return {0, 0};
  }
  start += start < 0 ? size : 0;
  end += end < 0 ? size : 0;
  if (step > 0) {
    start = std::clamp<int64_t>(start, 0, size);
    return {start, ceil_divide(std::clamp(end, start, size) - start, step)};
  }
  start = std::clamp<int64_t>(start, 0, size - 1);
  return {start, ceil_divide(start - std::clamp<int64_t>(end, -1, start), -std::max(step, -size))};
}

Integers axis_order(const Node& node, int rank) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (node.op == "Transpose") {
    std::ranges::reverse(order);
    return node.attribute("perm", order);
  }
  if (node.op == to_channels_first || node.op == to_channels_last) {
    TARE_CHECK(rank >= 2, "expected a batch and channels, but got {} axes", rank);
    std::rotate(order.begin() + 1,
                node.op == to_channels_first ? order.end() - 1 : order.begin() + 2, order.end());
  }
  return order;
}

}  // namespace

Selection transposed_selection(const Node& node, const Tensor& input) {
  const int rank = input.shape().rank();
  const Integers order = axis_order(node, rank);
  TARE_CHECK(std::ssize(order) == rank, "perm has {} axes, but the input is {}", order.size(),
             input.shape().to_string());
  resolve_axes(order, rank);
  const Strides strides = strides_of(input.shape(), input.layout());
  Selection selection;
  for (int axis = 0; axis < rank; ++axis) {
    const int source = resolve_axis(order[axis], rank);
    selection.shape.push_back(input.shape()[source]);
    selection.strides[axis] = strides[source];
  }
  return selection;
}

Selection sliced_selection(Inputs inputs) {
  const Integers starts = read_integers(inputs[1]);
  const Integers ends = read_integers(inputs[2]);
  const Integers axes = listed_axes(inputs, 3, starts.size());
  const Integers steps = inputs.has(4) ? read_integers(inputs[4]) : Integers(starts.size(), 1);
  TARE_CHECK(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "there are {} starts, {} ends, {} axes and {} steps; expected as many of each", starts.size(),
      ends.size(), axes.size(), steps.size());
  Selection selection{inputs[0].shape(), 0, strides_of(inputs[0].shape(), inputs[0].layout())};
  for (size_t index = 0; index < axes.size(); ++index) {
    const int axis = resolve_axis(axes[index], selection.shape.rank());
    const Span span = slice_axis(selection.shape[axis], starts[index], ends[index], steps[index]);
    selection.shape[axis] = span.length;
    selection.offset += span.start * selection.strides[axis];
    selection.strides[axis] *= span.length > 1 ? steps[index] : 1;
  }
  return selection;
}

Padding::Padding(PadMode pad_mode, Inputs inputs) : mode(pad_mode) {
  std::ranges::copy(inputs[0].shape(), kept.begin());
  const int rank = inputs[0].shape().rank();
  const Integers amounts = read_integers(inputs[1]);
  const Integers axes = listed_axes(inputs, 3, rank);
  TARE_CHECK(amounts.size() == 2 * axes.size(), "expected {} pads, but got {}", 2 * axes.size(),
             amounts.size());
  for (size_t index = 0; index < axes.size(); ++index) {
    before[resolve_axis(axes[index], rank)] = amounts[index];
    after[resolve_axis(axes[index], rank)] = amounts[axes.size() + index];
  }
  for (int axis = 0; axis < rank; ++axis) {
    first[axis] = -std::clamp<int64_t>(before[axis], -kept[axis], 0);
    kept[axis] -= first[axis];
    kept[axis] += std::clamp<int64_t>(after[axis], -kept[axis], 0);
  }
}

namespace {

Shape pad_shape(const Node& node, Inputs inputs) {
  TARE_CHECK(!inputs.has(2) || inputs[2].element_count() <= 1,
             "expected a single value to pad with, but got {}", describe(inputs[2]));
  const Padding padding(pad_mode(node), inputs);
  const bool constant = padding.mode == PadMode::constant;
  Shape shape = inputs[0].shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t before = padding.before[axis];
    const int64_t after = padding.after[axis];
    shape[axis] = checked_add(checked_add(shape[axis], before), after);
    TARE_CHECK(shape[axis] == 0 || (shape[axis] > 0 && (constant || padding.kept[axis] > 0)),
               "cannot pad axis {} of {} by {} and {}", axis, inputs[0].shape().to_string(), before,
               after);
  }
  return shape;
}

Shape tile_shape(const Node& /*node*/, Inputs inputs) {
  const Shape repeats(read_integers(inputs[1]));
  Shape shape = inputs[0].shape();
  TARE_CHECK(repeats.rank() == shape.rank() && repeats.element_count() >= 0,
             "cannot repeat {} by {}", shape.to_string(), repeats.to_string());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = checked_multiply(shape[axis], repeats[axis]);
  }
  return shape;
}

Shape transposed_shape(const Node& node, Inputs inputs) {
  return transposed_selection(node, inputs[0]).shape;
}

std::optional<Reach> transposed_reach(const Node& node, Inputs inputs, const Shape& output,
                                      int axis) {
  return Reach{{resolve_axis(axis_order(node, inputs[0].shape().rank())[axis], output.rank())}};
}

/// For an axis that it takes whole, and forwards.
std::optional<Reach> sliced_reach(const Node& /*node*/, Inputs inputs, const Shape& output,
                                  int axis) {
  const bool takes_all =
      output[axis] == inputs[0].shape()[axis] && sliced_selection(inputs).strides[axis] > 0;
  return takes_all ? std::optional(Reach{{axis}}) : std::nullopt;
}

std::optional<Reach> pad_reach(const Node& node, Inputs inputs, const Shape& /*output*/, int axis) {
  const Padding padding(pad_mode(node), inputs);
  if (padding.keeps(axis)) {
    return Reach{{axis}};
  }
  if (padding.mode == PadMode::wrap || std::min(padding.before[axis], padding.after[axis]) < 0) {
    return std::nullopt;
  }
  // A reflection reads as far inwards as it pads.
  const int64_t rows = padding.before[axis] + 2 * padding.after[axis] + 1;
  return Reach{.axes = {axis}, .before = rows, .after = padding.before[axis] + 1};
}

TARE_OP(Transpose)
    .input("data")
    .attributes<Integers>({"perm"})
    .shape(transposed_shape)
    .reaches(transposed_reach)
    .permutes(axis_order);
TARE_SCHEMA = SchemaBuilder(to_channels_first)
                  .input("data")
                  .shape(transposed_shape)
                  .reaches(transposed_reach)
                  .permutes(axis_order);
TARE_SCHEMA = SchemaBuilder(to_channels_last)
                  .input("data")
                  .shape(transposed_shape)
                  .reaches(transposed_reach)
                  .permutes(axis_order);

TARE_OP(Slice)
    .since(10)
    .input("data")
    .input("starts", is::sizes)
    .input("ends", is::sizes)
    .input("axes", is::sizes | is::optional)
    .input("steps", is::sizes | is::optional)
    .shape([](const Node&, Inputs inputs) { return sliced_selection(inputs).shape; })
    .reaches(sliced_reach)
    .no_op_if([](const Node&, Inputs inputs) {
      return !inputs.has(4) || sliced_selection(inputs).offset == 0;
    });

TARE_OP(Expand)
    .since(8)
    .input("input")
    .input("shape", is::sizes)
    .shape([](const Node&, Inputs inputs) {
      return broadcast_shapes(inputs[0].shape(), Shape(read_integers(inputs[1])));
    })
    .no_op_if([](const Node&, Inputs) { return true; });

TARE_OP(Tile).since(6).input("input").input("repeats", is::sizes).shape(tile_shape);

TARE_OP(Pad)
    .since(11)
    .input("data")
    .input("pads", is::sizes)
    .input("constant_value", is::optional)
    .input("axes", is::sizes | is::optional)
    .attributes<std::string>({"mode"})
    .shape(pad_shape)
    .reaches(pad_reach);

// Copies its input into the layout of its output.
TARE_SCHEMA = SchemaBuilder("tare.Reorder")
                  .since(0)
                  .input("input")
                  .shape(same_as_input)
                  .reaches(reach_elementwise)
                  .permutes(axis_order);

}  // namespace
}  // namespace tare::internal
