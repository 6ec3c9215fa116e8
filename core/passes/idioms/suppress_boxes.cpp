// torchvision's `batched_nms`, with the filters before it and the cut after it.
#include <algorithm>
#include <array>

#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

/// The names of the boxes, scores and groups, some steps before the suppression.
using Candidates = std::array<std::string, 3>;

Candidates candidates_at(int steps) {
  return {fmt::format("boxes {}", steps), fmt::format("scores {}", steps),
          fmt::format("groups {}", steps)};
}

Pattern kept_indices(const Candidates& names) {
  const Pattern boxes = any(names[0]);
  const Pattern spacing = op("ReduceMax", {boxes}).with("keepdims", 0) + number(1);
  const Pattern offsets = cast(any(names[2]), DataType::float32) * spacing;
  const Pattern column =
      unsqueeze(either({slice(offsets, 0, number(0), number(0x1p63)), offsets}), 1);
  const Pattern selected =
      op("NonMaxSuppression",
         {unsqueeze(boxes + column, 0), unsqueeze(unsqueeze(any(names[1]), 0), 0),
          list({scalar("most selected")}), any("most overlap")})
          .with_default("center_point_box", 0);
  const Pattern count = op("ReduceProd", {op("Shape", {boxes})}).with("keepdims", 0);
  const Pattern kept = op("If", {op("Equal", {count, number(0)})})
                           .with_body("then_branch", {}, {absent().named("none")})
                           .with_body("else_branch", {}, {select(selected, 1, 2)});
  return slice(kept, 0, number(0), scalar("most kept"));
}

/// Follows all three back by one step, or none of them.
bool step_back(Match& match, const Candidates& from, const std::array<Pattern, 3>& patterns) {
  Match wider = match;
  for (size_t index = 0; index < from.size(); ++index) {
    if (!wider.extend(patterns[index], match[from[index]])) {
      return false;
    }
  }
  match = std::move(wider);
  return true;
}

Pattern passes(std::string_view test, const Pattern& x, const Pattern& least) {
  if (test == "not_less") {
    return op("Not", {op("Less", {x, least})});
  }
  return op(test == "greater" ? "Greater" : "GreaterOrEqual", {x, least});
}

/// Takes in the filter that makes the candidates at `steps`, if `node` has none of its kind yet.
bool take_filter(Match& match, int steps, Node& node) {
  const Candidates before = candidates_at(steps + 1);
  const auto side = [&](int64_t axis) {
    return select(any(before[0]), 1, axis + 2) - select(any(before[0]), 1, axis);
  };
  const auto takes = [&](const std::string& kind, const std::string& test, const Pattern& mask) {
    const Pattern places = places_of(mask).named(kind + " places");
    if (node.attributes.contains(kind + "_test") ||
        !step_back(match, candidates_at(steps),
                   {gather(any(before[0]), places), gather(any(before[1]), places),
                    gather(any(before[2]), places)})) {
      return false;
    }
    node.attributes[kind + "_test"] = test;
    node.attributes["least_" + kind] = static_cast<float>(match.number(kind));
    return true;
  };
  return std::ranges::any_of(std::array{"greater", "at_least", "not_less"}, [&](const char* test) {
    const Pattern is_large =
        op("And", {passes(test, side(0), scalar("size")), passes(test, side(1), scalar("size"))});
    return takes("score", test, passes(test, any(before[1]), scalar("score"))) ||
           takes("size", test, is_large);
  });
}

/// A box head has a box and a score for each class, and leaves out the background's.
bool take_classes(Match& match, int steps) {
  const Candidates before = candidates_at(steps + 1);
  const auto foreground = [](const Pattern& x, const Integers& shape) {
    return reshape(slice(x, 1, number(1), number(0x1p63)), integers(shape));
  };
  const Pattern classes = op("Range", {number(0), any(before[2]), number(1)});
  const Pattern labels =
      op("Expand", {reshape(classes, integers({1, -1})), op("Shape", {any(before[1])})});
  return step_back(match, candidates_at(steps),
                   {foreground(any(before[0]), {-1, 4}), foreground(any(before[1]), {-1}),
                    foreground(labels, {-1})});
}

/// A number that NonMaxSuppression takes, and so does not stop the run with.
bool has_proper_limits(const Match& match) {
  const ConstantPointer overlap = match.model().constant(match["most overlap"]);
  return overlap && overlap->shape.element_count() == 1 && match.number("most overlap") >= 0 &&
         match.number("most overlap") <= 1 && match.number("most kept") >= 0 &&
         match.model().constant(match["none"])->shape == Shape{0};
}

}  // namespace

std::vector<Node> suppress_boxes(Match& match, ValueId result) {
  const GraphEditor& editor = match.editor();
  const Candidates last = candidates_at(0);
  if (editor.producer(editor.producer(result)->inputs[0], "If") == nullptr ||
      !match.extend(kept_indices(last), result) || !has_proper_limits(match)) {
    return {};
  }
  // The indices count only what has passed the filters, so they may do nothing but pick from that.
  std::vector<ValueId> picks(last.size(), no_value);
  for (const Node* reader : editor.readers(result)) {
    for (size_t index = 0; index < last.size(); ++index) {
      if (reader->is("Gather") && reader->inputs[1] == result &&
          match.extend(gather(any(last[index]), any("")), reader->outputs[0])) {
        picks[index] = reader->outputs[0];
        break;
      }
    }
  }
  if (editor.use_count(result) + std::ranges::count(picks, no_value) != std::ssize(picks)) {
    return {};
  }

  Node node{.op = "tare.SuppressBoxes",
            .attributes = {
                {"most_kept", std::min(match.integer("most kept"), match.integer("most selected"))},
                {"most_overlap", static_cast<float>(match.number("most overlap"))}}};
  int steps = 0;
  while (take_filter(match, steps, node)) {
    ++steps;
  }
  const bool has_classes = take_classes(match, steps);
  const Candidates first = candidates_at(steps + (has_classes ? 1 : 0));
  node.inputs = {match[first[0]], match[first[1]], no_value, no_value};
  node.inputs[has_classes ? 3 : 2] = match[first[2]];
  return with_counted_rows(match, std::move(node), picks);
}

}  // namespace tare::internal::idioms
