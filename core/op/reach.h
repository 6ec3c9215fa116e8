// Which rows of its inputs an operator reads for some rows of its output, so that it can run on one
// band of them at a time. A row is a position along any one axis.
#pragma once

#include <optional>
#include <vector>

#include "core/graph/node.h"
#include "core/op/inputs.h"

namespace tare::internal {

/// To take `input_rows` off either end of the inputs takes `output_rows` off that end of the
/// output. The rest stays as it was, except within reach of the cut.
struct Reach {
  static constexpr int whole = -1;

  /// For each input, the axis along which it is cut, or `whole`. The last may be left out if whole.
  std::vector<int> axes;
  int64_t input_rows = 1;
  int64_t output_rows = 1;
  /// How many more rows of the inputs are read on each side. They may be negative.
  int64_t before = 0;
  int64_t after = 0;

  /// An element of an input that states how many rows the output has.
  struct Size {
    size_t input;
    int64_t position;
  };
  std::optional<Size> size;

  int axis_of(size_t input) const { return input < axes.size() ? axes[input] : whole; }
};

/// For an `axis` of the first output that has two rows or more; empty if it cannot be cut. Only the
/// inputs marked `shape_source` are sure to have values.
using ReachRule = std::optional<Reach> (*)(const Node& node, Inputs inputs, const Shape& output,
                                           int axis);

/// Where `axis` of `output` lies in an input that is broadcast to it, or `whole`.
int broadcast_axis(const Shape& input, const Shape& output, int axis);

/// For an operator that broadcasts all of its inputs, and reads one element of each.
std::optional<Reach> reach_elementwise(const Node& node, Inputs inputs, const Shape& output,
                                       int axis);

/// For a step that gives the first input's elements in their order.
std::optional<Reach> reach_of_a_view(const Node& node, Inputs inputs, const Shape& output,
                                     int axis);

}  // namespace tare::internal
