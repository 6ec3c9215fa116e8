// An exporter's way of spelling something, which one of tare's own operators does better.
#pragma once

#include <string_view>
#include <vector>

#include "core/passes/passes.h"
#include "core/passes/pattern.h"

namespace tare::internal::idioms {

/// Idioms are found by structure, once constants are folded and identities (a Cast to the same
/// type, a Concat of one) have gone. Ranks and sizes are not known by then, so the operator's shape
/// rule must refuse any for which it would differ from the nodes that it replaces.
///
/// Those nodes are its fallback and its oracle. They stay if the session's device has no engine for
/// the replacement, and under `--engine plain` or `--no-optimize`. One that is also read from
/// outside the match stays beside it.
struct Idiom {
  /// The operator of its last node, the root. Roots are tried from the end of a graph.
  std::string_view root;
  /// Extends an empty match from the root's first output, and gives the nodes that replace it, or
  /// none. The last of them gets the root's outputs if it has none. They may instead make any
  /// values of the graph anew, and those values' nodes then go. All get the root's name.
  std::vector<Node> (*replacement)(Match& match, ValueId result);
};

/// In order: an idiom sees the replacements of those before it.
void recognise(Model& model, std::span<const Idiom> idioms, const PassOptions& options);

/// For an operator that gives a count and padded rows (ops/detection/padded_rows.h): its node, and
/// the one that cuts those down to `results`. A result that is not wanted is `no_value`.
std::vector<Node> with_counted_rows(const Match& match, Node padded,
                                    const std::vector<ValueId>& results);

// Each has a line in recognise_idioms.cpp.
std::vector<Node> attention(Match& match, ValueId result);
std::vector<Node> shared_heads(Match& match, ValueId result);
std::vector<Node> shape_of_shared_heads(Match& match, ValueId result);
std::vector<Node> group_norm(Match& match, ValueId result);
std::vector<Node> one_hot_product(Match& match, ValueId result);
std::vector<Node> grid_anchors(Match& match, ValueId result);
std::vector<Node> decode_boxes(Match& match, ValueId result);
std::vector<Node> clip_boxes(Match& match, ValueId result);
std::vector<Node> top_of_each_level(Match& match, ValueId result);
std::vector<Node> suppress_boxes(Match& match, ValueId result);
std::vector<Node> propose_over_levels(Match& match, ValueId result);
std::vector<Node> limit_detections(Match& match, ValueId result);
std::vector<Node> pick_masks(Match& match, ValueId result);
std::vector<Node> paste_masks(Match& match, ValueId result);
std::vector<Node> torchvision_pyramid(Match& match, ValueId result);
std::vector<Node> caffe2_pyramid(Match& match, ValueId result);

}  // namespace tare::internal::idioms
