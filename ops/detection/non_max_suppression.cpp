// What NonMaxSuppression means.
#include "core/op/schema.h"

namespace tare::internal {
namespace {

TARE_OP(NonMaxSuppression)
    .since(10)
    .input("boxes")
    .input("scores")
    .input("max_output_boxes_per_class", is::index | is::optional)
    .input("iou_threshold", is::optional)
    .input("score_threshold", is::optional)
    .outputs({DataType::int64})
    .attributes<int64_t>({"center_point_box"});

}  // namespace
}  // namespace tare::internal
