// The operators that move blocks of elements, as expansions: DepthToSpace, SpaceToDepth,
// CenterCropPad and ReverseSequence.
#include "core/base/arithmetic.h"
#include "core/op/expander.h"

namespace tare::internal {
namespace {

int64_t block_size(const Node& node) {
  const int64_t size = node.required("blocksize");
  TARE_CHECK_MODEL(size >= 1, "blocksize is {}; expected 1 or more", size);
  return size;
}

/// Cuts either the channels or the pixels into blocks, for a Transpose to move.
Shape in_blocks_shape(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const int64_t size = block_size(node);
  const int64_t area = checked_multiply(size, size);
  const bool cuts_pixels = node.flag("pixels");
  TARE_CHECK(
      x.rank() == 4 && (cuts_pixels ? x[2] % size + x[3] % size : x[1] % area) == 0,
      "expected images of shape [N, C, H, W] that fall into blocks of {0} by {0}, but got {1}",
      size, x.to_string());
  if (cuts_pixels) {
    return {x[0], x[1], x[2] / size, size, x[3] / size, size};
  }
  return node.flag("channels_first") ? Shape{x[0], x[1] / area, size, size, x[2], x[3]}
                                     : Shape{x[0], size, size, x[1] / area, x[2], x[3]};
}

Shape from_blocks_shape(const Node& node, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  return node.flag("pixels")
             ? Shape{x[0], checked_multiply(checked_multiply(x[1], x[2]), x[3]), x[4], x[5]}
             : Shape{x[0], x[1], checked_multiply(x[2], x[3]), checked_multiply(x[4], x[5])};
}

void move_blocks(Expander& e, Attributes form, const Integers& order) {
  form["blocksize"] = block_size(e.node());
  const ValueId blocks = e.add("tare.InBlocks", {e.input(0)}, form);
  e.give(0, e.add("tare.FromBlocks", {e.add("Transpose", {blocks}, {{"perm", order}})}, form));
}

void expand_depth_to_space(Expander& e) {
  const bool channels_first = e.node().choice<bool>("mode", {"DCR", "CRD"});
  move_blocks(e, {{"channels_first", channels_first ? 1 : 0}},
              channels_first ? Integers{0, 1, 4, 2, 5, 3} : Integers{0, 3, 4, 1, 5, 2});
}

void expand_space_to_depth(Expander& e) { move_blocks(e, {{"pixels", 1}}, {0, 3, 5, 1, 2, 4}); }

/// A negative pad crops.
void expand_center_crop_pad(Expander& e) {
  const auto* listed = e.node().find<Integers>("axes");
  const ValueId axes = listed != nullptr ? e.integers(*listed) : no_value;
  const ValueId all = e.add("Shape", {e.input(0)});
  const ValueId sizes = listed != nullptr ? e.add("Gather", {all, axes}) : all;
  const ValueId wanted = e.shaped_like(e.cast(e.input(1), DataType::int64), sizes);
  const ValueId growth = e.add("Sub", {wanted, sizes});
  const ValueId before = e.add("Div", {growth, e.integer(2)});
  const ValueId pads = e.add("Concat", {before, e.add("Sub", {growth, before})}, {{"axis", 0}});
  e.give(0, e.add("Pad", {e.input(0), pads, no_value, axes}));
}

void expand_reverse_sequence(Expander& e) {
  const int64_t time = e.node().flag("time_axis") ? 1 : 0;
  TARE_CHECK_MODEL(e.node().flag("batch_axis", true) == (time == 0),
                   "batch_axis and time_axis are the same");
  const ValueId x = e.input(0);
  const ValueId steps = e.size_along(x, time);
  const ValueId lengths = e.along_axis(e.lengths_up_to(e.input(1), steps), x, 1 - time);
  const ValueId now = e.along_axis(e.count_to(steps), x, time);
  const ValueId mirrored = e.add("Sub", {e.add("Sub", {lengths, e.integer(1)}), now});
  const ValueId sources = e.add("Where", {e.add("Less", {now, lengths}), mirrored, now});
  e.give(0, e.add("GatherElements", {x, e.add("Expand", {sources, e.add("Shape", {x})})},
                  {{"axis", time}}));
}

SchemaBuilder blocks_view(std::string op, Shape (*rule)(const Node&, Inputs)) {
  return helper_view(std::move(op), rule)
      .attributes<int64_t>({"blocksize", "channels_first", "pixels"});
}

SchemaBuilder moving(std::string op, Expansion expansion) {
  return SchemaBuilder(std::move(op)).input("input").expands(expansion).keeps_halves();
}

TARE_SCHEMA = blocks_view("tare.InBlocks", in_blocks_shape);
TARE_SCHEMA = blocks_view("tare.FromBlocks", from_blocks_shape);
TARE_SCHEMA = moving("DepthToSpace", expand_depth_to_space)
                  .attributes<int64_t>({"blocksize"})
                  .attributes<std::string>({"mode"});
TARE_SCHEMA = moving("SpaceToDepth", expand_space_to_depth).attributes<int64_t>({"blocksize"});
TARE_SCHEMA = moving("CenterCropPad", expand_center_crop_pad)
                  .since(18)
                  .input("shape", is::index)
                  .attributes<Integers>({"axes"});
TARE_SCHEMA = moving("ReverseSequence", expand_reverse_sequence)
                  .since(10)
                  .input("sequence_lens", is::index)
                  .attributes<int64_t>({"batch_axis", "time_axis"});

}  // namespace
}  // namespace tare::internal
