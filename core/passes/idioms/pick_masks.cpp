// torchvision's `logits.sigmoid()[arange(N), labels]`, which keeps one class of each detection's
// masks. Picking first spares the sigmoid of all the others, and the counting on the host.
#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {

std::vector<Node> pick_masks(Match& match, ValueId result) {
  const GraphEditor& editor = match.editor();
  if (editor.producer(editor.producer(result)->inputs[0], "Reshape") == nullptr) {
    return {};  // Building the pattern costs more than most Reshapes are worth.
  }
  const Pattern masks = op("Sigmoid", {any("logits")});
  const auto size = [&](int64_t axis) { return gather(op("Shape", {masks}), integers({axis})); };
  const Pattern count = either({size_along(any("logits"), 0), size_along(masks, 0)});
  const Pattern planes = op("Range", {number(0), count, number(1)}) * size(1) + any("labels");
  const Pattern rows = gather(op("Flatten", {masks}).with("axis", 2), planes);
  const Pattern picked = reshape(reshape(rows, concat({integers({-1}), size(2), size(3)}, 0)),
                                 concat({op("Shape", {planes}), size(2), size(3)}, 0));
  Model& model = match.model();
  if (!match.extend(picked, result) || model.values[match["labels"]].type != DataType::int64) {
    return {};
  }
  const ValueId logits = model.add_value({.name = model.values[result].name + ":logits"});
  return {
      {.op = "tare.PickMasks", .inputs = {match["logits"], match["labels"]}, .outputs = {logits}},
      {.op = "Sigmoid", .inputs = {logits}}};
}

}  // namespace tare::internal::idioms
