// Caffe2's operators that choose boxes. Each waits for its own count, and none is part of a stage.
#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

Pattern any_node(std::string_view kind) {
  return op(kind, {}).and_more().where([](const Node&) { return true; });
}

}  // namespace

std::vector<Node> propose_over_levels(Match& match, ValueId result) {
  const GraphEditor& editor = match.editor();
  const Node& root = *editor.producer(result);
  const size_t levels = root.inputs.size() / 2;
  if (root.inputs.size() % 2 != 0 ||
      static_cast<uint64_t>(root.attribute<int64_t>("rpn_max_level", 6)) -
              static_cast<uint64_t>(root.attribute<int64_t>("rpn_min_level", 2)) !=
          levels - 1) {
    return {};
  }
  Node node{.op = "tare.ProposeOverLevels"};
  Floats scales;
  for (size_t level = 0; level < levels; ++level) {
    const std::vector made{root.inputs[level], root.inputs[levels + level]};
    if (!match.extend(any_node("org.pytorch._caffe2.GenerateProposals"), made[0])) {
      return {};
    }
    const Node& maker = *editor.producer(made[0]);
    Attributes settings = maker.attributes;
    settings.erase("spatial_scale");
    if (maker.outputs != made || editor.use_count(made[0]) != 1 || editor.use_count(made[1]) != 1 ||
        (level > 0 && settings != node.attributes)) {
      return {};
    }
    node.attributes = std::move(settings);
    node.inputs.insert(node.inputs.end(), maker.inputs.begin(), maker.inputs.end());
    scales.push_back(maker.attribute("spatial_scale", 1.0F / 16));
  }
  node.attributes.merge(root.only({"rpn_post_nms_topN"}));
  node.attributes["spatial_scales"] = scales;
  return with_counted_rows(match, std::move(node), {result});
}

std::vector<Node> limit_detections(Match& match, ValueId result) {
  const Node& root = *match.editor().producer(result);
  return with_counted_rows(
      match, {.op = "tare.LimitDetections", .inputs = root.inputs, .attributes = root.attributes},
      {root.outputs[0], root.outputs[1], root.outputs[2]});
}

}  // namespace tare::internal::idioms
