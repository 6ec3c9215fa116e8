// torchvision's `AnchorGenerator`, `BoxCoder.decode_single` and `clip_boxes_to_image`.
#include <algorithm>
#include <array>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"
#include "core/tensor/views.h"

namespace tare::internal::idioms {
namespace {

/// Whether a value is a scalar that follows from shapes and constants, so that lowering knows it.
bool is_known_scalar(const Match& match, ValueId value, int depth = 6) {
  if (const ConstantPointer constant = match.model().constant(value)) {
    return constant->shape.rank() == 0;
  }
  const Node* node = match.editor().producer(value);
  if (node == nullptr || depth == 0) {
    return false;
  }
  const auto is_known = [&](ValueId input) { return is_known_scalar(match, input, depth - 1); };
  if (node->is("Gather")) {
    return match.editor().producer(node->inputs[0], "Shape") != nullptr &&
           is_known(node->inputs[1]);
  }
  return (node->is("Cast") || node->is("Add") || node->is("Div")) &&
         std::ranges::all_of(node->inputs, is_known);
}

/// `x[..., begin::step]`.
Pattern every_nth(const Pattern& x, int64_t axis, int64_t begin, int64_t step) {
  return op("Slice",
            {x, integers({begin}), list({number(0x1p63)}), integers({axis}), integers({step})});
}

/// `torch.stack(parts, axis)`.
Pattern stacked(std::vector<Pattern> parts, int64_t axis) {
  for (Pattern& part : parts) {
    part = unsqueeze(part, axis);
  }
  return concat(std::move(parts), axis);
}

/// `sizes` name the columns, the rows, and the stride of each.
Pattern level_of_anchors(const std::array<std::string, 4>& sizes, const std::string& shapes) {
  const auto flat = [](const Pattern& x) { return reshape(x, integers({-1})); };
  const auto shifts = [&](size_t axis) {
    return flat(op("Range", {number(0), any(sizes[axis]), number(1)}) * any(sizes[2 + axis]));
  };
  const Pattern across = shifts(0);
  const Pattern down = shifts(1);
  const Pattern columns = op("Shape", {across});
  const Pattern rows = op("Shape", {down});
  const auto spread = [&](const Pattern& line, const Pattern& height, const Pattern& width) {
    return flat(
        op("Expand", {reshape(line, concat({height, width}, 0)), concat({rows, columns}, 0)}));
  };
  const Pattern x = spread(across, integers({1}), columns);
  const Pattern y = spread(down, rows, integers({1}));
  const Pattern cells = reshape(stacked({x, y, x, y}, 1), integers({-1, 1, 4}));
  return reshape(cast(cells, DataType::float32) + any(shapes), integers({-1, 4}));
}

}  // namespace

std::vector<Node> grid_anchors(Match& match, ValueId result) {
  // As many as the operator can hand to a kernel.
  constexpr int64_t most_shapes = 32;
  const Node& root = *match.editor().producer(result);
  if (match.editor().producer(root.inputs[0], "Reshape") == nullptr ||
      root.attribute<int64_t>("axis", 1) != 0) {
    return {};
  }
  Node node{.op = "tare.GridAnchors"};
  Floats all_shapes;
  Integers counts;
  for (const ValueId level : root.inputs) {
    const auto own = [&](std::string_view name) {
      return fmt::format("{} {}", name, counts.size());
    };
    const std::array sizes{own("columns"), own("rows"), own("column stride"), own("row stride")};
    if (!match.extend(level_of_anchors(sizes, own("shapes")), level)) {
      return {};
    }
    for (const std::string& name : sizes) {
      if (match.model().values[match[name]].type != DataType::int32 ||
          !is_known_scalar(match, match[name])) {
        return {};
      }
      node.inputs.push_back(match[name]);
    }
    const ConstantPointer shapes = match.model().constant(match[own("shapes")]);
    const int64_t count = shapes ? shapes->shape.element_count() / 4 : 0;
    if (!shapes || shapes->shape != Shape({1, count, 4}) || count > most_shapes) {
      return {};
    }
    const Tensor corners = shapes->load(match.memory());
    std::ranges::copy(corners.values<float>(), std::back_inserter(all_shapes));
    counts.push_back(count);
  }
  node.attributes = {{"shapes", all_shapes}, {"shape_counts", counts}};
  return {node};
}

std::vector<Node> decode_boxes(Match& match, ValueId result) {
  if (match.editor().producer(result)->attribute<int64_t>("axis", 0) != 2) {
    return {};
  }
  const std::array<std::string, 4> weights{"x weight", "y weight", "w weight", "h weight"};
  const auto delta = [&](int64_t index) {
    return every_nth(any("deltas"), 1, index, 4) / scalar(weights[index]);
  };
  const auto column = [](int64_t index) { return select(any("boxes"), 1, index); };
  const auto side = [&](int64_t axis) { return column(axis + 2) - column(axis); };
  const auto centre = [&](int64_t axis) {
    return delta(axis) * unsqueeze(side(axis), 1) +
           unsqueeze(column(axis) + side(axis) * number(0.5), 1);
  };
  const auto half = [&](int64_t axis) {
    const Pattern growth = op("Clip", {delta(axis + 2), absent(), scalar("most growth")});
    return op("Exp", {growth}) * unsqueeze(side(axis), 1) * number(0.5);
  };
  const std::array centres{centre(0), centre(1)};
  const std::array halves{half(0), half(1)};
  if (!match.extend(stacked({centres[0] - halves[0], centres[1] - halves[1], centres[0] + halves[0],
                             centres[1] + halves[1]},
                            2),
                    result)) {
    return {};
  }
  const auto value = [&](std::string_view name) { return static_cast<float>(match.number(name)); };
  Floats values(weights.size());
  std::ranges::transform(weights, values.begin(), value);
  return {Node{.op = "tare.DecodeBoxes",
               .inputs = {match["boxes"], match["deltas"]},
               .attributes = {{"weights", values}, {"most_growth", value("most growth")}}}};
}

std::vector<Node> clip_boxes(Match& match, ValueId result) {
  const auto stacking_axis = match.editor().producer(result)->attribute<int64_t>("axis", 0);
  if (stacking_axis < 1) {
    return {};
  }
  const int64_t axis = stacking_axis - 1;
  const auto clipped = [&](int64_t first, const char* size) {
    return op("Min", {op("Max", {every_nth(any("boxes"), axis, first, 2), number(0)}), any(size)});
  };
  if (!match.extend(stacked({clipped(0, "width"), clipped(1, "height")}, stacking_axis), result) ||
      !is_known_scalar(match, match["width"]) || !is_known_scalar(match, match["height"])) {
    return {};
  }
  return {Node{.op = "tare.ClipBoxes",
               .inputs = {match["boxes"], match["width"], match["height"]},
               .attributes = {{"axis", axis}}}};
}

}  // namespace tare::internal::idioms
