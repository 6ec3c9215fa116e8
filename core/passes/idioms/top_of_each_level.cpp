// The start of torchvision's `filter_proposals`: a TopK for each level's part of the scores, whose
// indices then pick from the scores, the boxes and a list of each anchor's level.
#include <algorithm>
#include <array>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

std::string size_of_level(size_t level) { return fmt::format("size {}", level); }

Pattern best_indices(size_t levels) {
  std::vector<Pattern> parts;
  Pattern start = integers({0});
  Pattern offset = number(0);
  for (size_t level = 0; level < levels; ++level) {
    const Pattern end = start + list({any(size_of_level(level))});
    const Pattern part = op("Slice", {any("scores"), start, end, integers({1})});
    const Pattern length = size_along(part, 1);
    const Pattern k = op("ReduceMin", {list({scalar("k"), length})}).with("keepdims", 0);
    const Pattern best = op("TopK", {part, reshape(k, integers({1}))})
                             .with("axis", 1)
                             .with_default("largest", 1)
                             .with_default("sorted", 1)
                             .output(1);
    parts.push_back(level == 0 ? either({best + offset, best}) : best + offset);
    start = end;
    offset = level == 0 ? either({offset + length, length}) : offset + length;
  }
  return concat(std::move(parts), 1).named("indices");
}

Pattern level_of_each_anchor(size_t levels) {
  std::vector<Pattern> parts;
  parts.reserve(levels);
  for (size_t level = 0; level < levels; ++level) {
    parts.push_back(op("ConstantOfShape", {list({any(size_of_level(level))})})
                        .with("value", static_cast<float>(level)));
  }
  return op("Expand", {reshape(concat(std::move(parts), 0), integers({1, -1})),
                       op("Shape", {any("scores")})});
}

/// `x[torch.arange(images)[:, None], indices]`, for an `x` of rank 3 or 2.
Pattern picked(const Pattern& x, bool has_columns) {
  const auto size = [&](int64_t axis) { return gather(op("Shape", {x}), integers({axis})); };
  const Pattern images = op("Range", {number(0), size_along(any("boxes"), 0), number(1)});
  const Pattern places = any("indices") + unsqueeze(images, 1) * size(1);
  const Pattern rows = gather(op("Flatten", {x}).with("axis", 2), places);
  const Pattern shape = op("Shape", {places});
  return has_columns ? reshape(reshape(rows, concat({integers({-1}), size(2)}, 0)),
                               concat({shape, size(2)}, 0))
                     : reshape(reshape(rows, integers({-1})), shape);
}

/// Where `picked` would end, if `places` is its Add.
ValueId end_of_picking(const GraphEditor& editor, const Node& places) {
  ValueId value = places.outputs[0];
  for (const std::string_view next : {"Gather", "Reshape", "Reshape"}) {
    const std::vector<const Node*> readers = editor.readers(value);
    const auto found = std::ranges::find(readers, next, &Node::op);
    if (found == readers.end()) {
      return no_value;
    }
    value = (*found)->outputs[0];
  }
  return value;
}

}  // namespace

std::vector<Node> top_of_each_level(Match& match, ValueId result) {
  // As many as the operator can hand to a kernel.
  constexpr size_t most_levels = 8;
  const GraphEditor& editor = match.editor();
  const Node& root = *editor.producer(result);
  const size_t levels = root.inputs.size();
  if (levels > most_levels || editor.use_count(result) != 3 ||
      editor.producer(root.inputs.back(), "Add") == nullptr ||
      !match.extend(best_indices(levels), result) || match.number("k") < 0) {
    return {};
  }
  const std::array picks{picked(any("scores"), false), picked(any("boxes"), true),
                         picked(level_of_each_anchor(levels), false)};
  Node node{.op = "tare.TopOfEachLevel", .attributes = {{"k", match.integer("k")}}};
  for (const Pattern& pick : picks) {
    for (const Node* places : editor.readers(result)) {
      if (const ValueId end = places->is("Add") ? end_of_picking(editor, *places) : no_value;
          match.extend(pick, end)) {
        node.outputs.push_back(end);
        break;
      }
    }
  }
  if (node.outputs.size() != picks.size()) {
    return {};
  }
  node.inputs = {match["scores"], match["boxes"]};
  for (size_t level = 0; level < levels; ++level) {
    node.inputs.push_back(match[size_of_level(level)]);
  }
  return {node};
}

}  // namespace tare::internal::idioms
