// What the operators of box_selection.h mean. Only passes make them.
#include "ops/detection/box_selection.h"

#include "core/op/schema.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

void top_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const LevelsJob job(node, inputs);
  outputs[0] = outputs[2] = {job.images, job.chosen()};
  outputs[1] = {job.images, job.chosen(), 4};
}

// The `k` best scores of each level, with their boxes and their levels' numbers.
TARE_SCHEMA = SchemaBuilder("tare.TopOfEachLevel")
                  .since(0)
                  .input("scores")
                  .input("boxes")
                  .input("level_sizes", is::sizes | is::repeated)
                  .outputs({DataType::undefined, DataType::undefined, DataType::int64}, 3)
                  .attributes<int64_t>({"k"})
                  .shapes(top_shapes);

void selection_shapes(const Node& node, Inputs inputs, std::span<Shape> outputs) {
  const SelectionJob job(node, inputs);
  outputs[0] = {};
  outputs[1] = {job.most_kept, 4};
  outputs[2] = outputs[3] = {job.most_kept};
}

void selection_types(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check*/) {
  TARE_CHECK_MODEL(
      node.input(2) == no_value || model.values[node.inputs[2]].type == DataType::int64,
      "expected the groups to be int64");
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    model.values[node.outputs[index]].type =
        index == 1 || index == 2 ? model.values[node.inputs[0]].type : DataType::int64;
  }
}

// Takes boxes [N, 4], scores [N] and groups [N]; or else boxes [R, C, 4], scores [R, C] and the
// number C. Gives a count, and the padded rows of the boxes, scores and groups that are kept, best
// first.
TARE_SCHEMA =
    SchemaBuilder("tare.SuppressBoxes")
        .since(0)
        .input("boxes")
        .input("scores")
        .input("groups", is::index | is::optional)
        .input("classes", is::sizes | is::optional)
        .outputs({DataType::int64, DataType::undefined, DataType::undefined, DataType::int64}, 4)
        .attributes<int64_t>({"most_kept"})
        .attributes<std::string>({"score_test", "size_test"})
        .attributes<float>({"most_overlap", "least_score", "least_size"})
        .types(selection_types)
        .shapes(selection_shapes);

Threshold threshold_of(const Node& node, std::string_view test, std::string_view least) {
  return {node.choice<Threshold::Test>(test, {"none", "greater", "at_least", "not_less"}),
          node.attribute(least, 0.0F)};
}

}  // namespace

LevelsJob::LevelsJob(const Node& node, Inputs inputs)
    : levels(inputs.size() - 2), most_in_a_level(node.required("k")) {
  TARE_CHECK_MODEL(levels <= most_levels && most_in_a_level >= 0, "it has {} levels, and k is {}",
                   levels, most_in_a_level);
  for (size_t level = 0; level < levels; ++level) {
    const auto size = scalar_as<int64_t>(inputs[2 + level]);
    TARE_CHECK(size >= 0, "level {} has the size {}", level, size);
    starts[level + 1] = checked_add(starts[level], size);
    chosen_starts[level + 1] = chosen_starts[level] + std::min(size, most_in_a_level);
  }
  const Shape& scores = inputs[0].shape();
  TARE_CHECK(
      scores.rank() == 2 && scores[1] == length() && inputs[1].shape() == concatenate(scores, {4}),
      "expected scores of shape [N, {0}] and boxes of shape [N, {0}, 4], but got {1} and {2}",
      length(), scores.to_string(), inputs[1].shape().to_string());
  images = scores[0];
}

SelectionJob::SelectionJob(const Node& node, Inputs inputs)
    : count(inputs[1].element_count()),
      most_kept(std::clamp<int64_t>(node.required("most_kept"), 0, count)),
      most_overlap(node.attribute("most_overlap", 0.0F)),
      score(threshold_of(node, "score_test", "least_score")),
      size(threshold_of(node, "size_test", "least_size")) {
  const Shape& scores = inputs[1].shape();
  TARE_CHECK_MODEL(inputs.has(2) != inputs.has(3), "expected either groups or classes");
  TARE_CHECK(inputs[0].shape() == concatenate(scores, {4}),
             "boxes of shape {} do not go with scores of shape {}", inputs[0].shape().to_string(),
             scores.to_string());
  if (inputs.has(2)) {
    TARE_CHECK(scores.rank() == 1 && inputs[2].shape() == scores,
               "expected scores and groups of shape [N], but got {} and {}", scores.to_string(),
               inputs[2].shape().to_string());
    return;
  }
  classes = scalar_as<int64_t>(inputs[3]);
  TARE_CHECK(scores.rank() == 2 && scores[1] == classes,
             "expected scores of shape [R, {}], but got {}", classes, scores.to_string());
  most_kept = std::min(most_kept, count - std::min(scores[0], count));
}

}  // namespace tare::internal
