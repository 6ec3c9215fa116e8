// torchvision's `paste_masks_in_image`: a Loop that resizes each mask to its box, and pads it out.
#include <algorithm>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

/// `torch.max(torch.cat((one, other)))`, or the same with ReduceMin.
Pattern extreme(std::string_view reduction, const Pattern& one, const Pattern& other) {
  return op(reduction, {concat({one, other}, 0)}).with("keepdims", 0);
}

/// A box along one axis of the image, in whole pixels.
struct BoxExtent {
  Pattern first;
  Pattern pixels;
  Pattern length;
  /// What of it lies in the image.
  Pattern begin;
  Pattern end;

  BoxExtent(const Pattern& from, const Pattern& to, const Pattern& image_size)
      : first(from),
        pixels(image_size),
        length(extreme("ReduceMax", to - from + integers({1}), integers({1}))),
        begin(extreme("ReduceMax", list({from}), integers({0}))),
        end(extreme("ReduceMin", list({to}) + integers({1}), list({pixels}))) {}

  Pattern crop(const Pattern& plane, int64_t axis) const {
    return slice(plane, axis, begin - first, end - first);
  }

  Pattern pad(const Pattern& plane, int64_t axis) const {
    const Pattern across = size_along(plane, 1 - axis);
    const auto blank = [&](const Pattern& size) {
      return zeros(axis == 0 ? list({size, across}) : list({across, size}));
    };
    const auto whole = [&](const Pattern& x) {
      return either({slice(x, 1 - axis, number(0), number(0x1p63)), x});
    };
    const Pattern joined = concat({blank(begin), plane, blank(pixels - end)}, axis);
    return whole(slice(whole(joined), axis, number(0), pixels));
  }
};

Pattern pasting_loop(const char* coordinates) {
  const Pattern mask = select(gather(any("masks"), any("trip")), 0, 0);
  const Pattern box = gather(any("boxes"), any("trip"));
  const BoxExtent across(select(box, 0, 0), select(box, 0, 2), any("width"));
  const BoxExtent down(select(box, 0, 1), select(box, 0, 3), any("height"));

  const Pattern image =
      expand(mask, list({number(1), number(1), size_along(mask, 0), size_along(mask, 1)}));
  const Pattern leading =
      either({slice(op("Shape", {image}), 0, number(0), number(2)), integers({1, 1})});
  const Pattern resized = op("Resize", {image, absent(), absent(),
                                        concat({leading, list({down.length, across.length})}, 0)})
                              .with("mode", "linear")
                              .with_default("coordinate_transformation_mode", coordinates)
                              .ignoring({"cubic_coeff_a", "nearest_mode"});
  const Pattern cropped = across.crop(down.crop(select(select(resized, 0, 0), 0, 0), 0), 1);
  const Pattern pasted = across.pad(down.pad(cropped, 0), 1);

  const Pattern go_on = either({number(1), any("condition")});
  return op("Loop", {size_along(any("masks"), 0), either({number(1), absent()}), any("none")})
      .with_body("body", {"trip", "condition", "stack"},
                 {go_on, concat({any("stack"), unsqueeze(pasted, 0)}, 0)});
}

/// Whether the stack starts as `torch.zeros(0, height, width)`, which may have been folded.
bool starts_empty(Match& match) {
  const ConstantPointer folded = match.model().constant(match["none"]);
  if (!folded) {
    return match.extend(zeros(list({number(0), any("height"), any("width")})), match["none"]);
  }
  const auto is_size = [&](int axis, std::string_view name) {
    return match.extend(number(static_cast<double>(folded->shape[axis])), match[name]);
  };
  return folded->shape.rank() == 3 && folded->shape[0] == 0 && is_size(1, "height") &&
         is_size(2, "width");
}

/// Masks gain a border of zeros, and their boxes grow to match. Empty if they do not.
std::optional<int64_t> mask_padding(Match& match) {
  const Pattern zero = number(0);
  const Pattern border = scalar("padding");
  const Pattern padded =
      op("Pad", {any("bare masks"), list({zero, zero, border, border, zero, zero, border, border}),
                 either({absent(), zero})})
          .with_default("mode", "constant");
  if (!match.extend(padded, match["masks"]) || match.number("padding") < 0) {
    return std::nullopt;
  }

  const Pattern side =
      either({size_along(any("bare masks"), 3), size_along(any("bare masks"), -1)});
  const Pattern scale = cast(side + number(2 * match.number("padding")), DataType::float32) /
                        cast(side, DataType::float32);
  const auto column = [](int64_t index) { return select(any("bare boxes"), 1, index); };
  const auto centre = [&](int64_t from) { return (column(from + 2) + column(from)) * number(0.5); };
  const auto half = [&](int64_t from) {
    return (column(from + 2) - column(from)) * number(0.5) * scale;
  };
  const Pattern grown =
      concat({unsqueeze(centre(0) - half(0), 1), unsqueeze(centre(1) - half(1), 1),
              unsqueeze(centre(0) + half(0), 1), unsqueeze(centre(1) + half(1), 1)},
             1);
  return match.extend(cast(grown, DataType::int64), match["boxes"])
             ? std::optional(static_cast<int64_t>(match.number("padding")))
             : std::nullopt;
}

}  // namespace

std::vector<Node> paste_masks(Match& match, ValueId result) {
  const Graph& body = match.editor().producer(result)->bodies[0];
  if (std::ranges::count(body.nodes, "Resize", &Node::op) != 1) {
    return {};  // Building the pattern costs more than most loops are worth.
  }
  // Older exports name the other way to resize, which differs for a box of one pixel.
  const bool is_newer = match.extend(pasting_loop("half_pixel"), result);
  if (!(is_newer || match.extend(pasting_loop("pytorch_half_pixel"), result)) ||
      !starts_empty(match) || match.model().values[match["boxes"]].type != DataType::int64) {
    return {};
  }
  Node node{.op = "tare.PasteMasks",
            .inputs = {match["masks"], match["boxes"], match["height"], match["width"]},
            .attributes = {{"single_takes_first", is_newer ? 0 : 1}}};
  Match wider = match;
  if (const std::optional<int64_t> padding = mask_padding(wider)) {
    match = std::move(wider);
    node.inputs[0] = match["bare masks"];
    node.inputs[1] = match["bare boxes"];
    node.attributes["padding"] = *padding;
  }
  return {node};
}

}  // namespace tare::internal::idioms
