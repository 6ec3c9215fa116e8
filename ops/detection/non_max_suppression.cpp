// What NonMaxSuppression means.
#include "ops/detection/non_max_suppression.h"

#include "core/op/schema.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

void none_is_suppressed(const Node& /*node*/, Inputs inputs, std::span<Shape> outputs) {
  const Suppression job(inputs);
  outputs[0] = {
      inputs[1].shape()[0] * job.classes * std::clamp<int64_t>(job.most_kept, 0, job.boxes), 3};
}

TARE_OP(NonMaxSuppression)
    .since(10)
    .input("boxes")
    .input("scores")
    .input("max_output_boxes_per_class", is::sizes | is::optional)
    .input("iou_threshold", is::shape_source | is::optional)
    .input("score_threshold", is::shape_source | is::optional)
    .outputs({DataType::int64})
    .attributes<int64_t>({"center_point_box"})
    .at_most(none_is_suppressed);

}  // namespace

Suppression::Suppression(Inputs inputs) {
  const Shape& scores = inputs[1].shape();
  TARE_CHECK(scores.rank() == 3 && inputs[0].shape() == Shape({scores[0], scores[2], 4}),
             "expected boxes of shape [N, B, 4] and scores of shape [N, C, B], but got {} and {}",
             inputs[0].shape().to_string(), scores.to_string());
  classes = scores[1];
  boxes = scores[2];
  const auto is_given = [&](size_t index) {
    return inputs.has(index) && inputs[index].element_count() > 0;
  };
  most_kept = is_given(2) ? scalar_as<int64_t>(inputs[2]) : 0;
  most_overlap = is_given(3) ? scalar_as<float>(inputs[3]) : 0;
  has_least_score = is_given(4);
  least_score = has_least_score ? scalar_as<float>(inputs[4]) : 0;
  TARE_CHECK(most_overlap >= 0 && most_overlap <= 1, "iou_threshold is {}; expected 0 to 1",
             most_overlap);
}

}  // namespace tare::internal
