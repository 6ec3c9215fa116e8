// What tare.PasteMasks means. It takes the place of torchvision's loop over the detections.
#include "ops/detection/paste_masks.h"

#include "core/base/arithmetic.h"
#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

TARE_SCHEMA = SchemaBuilder("tare.PasteMasks")
                  .input("masks")
                  .input("boxes", is::any_type)
                  .input("height", is::sizes)
                  .input("width", is::sizes)
                  .attributes<int64_t>({"padding", "single_takes_first"})
                  .shape([](const Node& node, Inputs inputs) {
                    const PasteJob job(node, inputs);
                    return Shape{job.count, job.height, job.width};
                  });

}  // namespace

PasteJob::PasteJob(const Node& node, Inputs inputs)
    : height(scalar_as<int64_t>(inputs[2])),
      width(scalar_as<int64_t>(inputs[3])),
      masks(elements<float>(inputs[0])),
      padding(node.attribute<int64_t>("padding", 0)),
      single_takes_first(node.flag("single_takes_first")) {
  TARE_CHECK_MODEL(padding >= 0 && padding <= std::numeric_limits<int32_t>::max(),
                   "the padding is {}", padding);
  TARE_CHECK(height >= 0 && width >= 0, "the image's size is {} by {}", height, width);
  const Shape& stack = inputs[0].shape();
  TARE_CHECK(stack.rank() == 4 && (stack[0] == 0 || stack.element_count() > 0),
             "expected masks of shape [N, 1, H, W], but got {}", stack.to_string());
  count = stack[0];
  mask_stride = count_between(stack, 1, 4);
  mask_height = stack[2];
  mask_width = stack[3];

  const Tensor& boxes = inputs[1];
  TARE_CHECK(boxes.shape().rank() == 2 && boxes.shape()[0] >= count && boxes.shape()[1] >= 4,
             "expected boxes of shape [{}, 4], but got {}", count, boxes.shape().to_string());
  box_stride = boxes.shape()[1];
  if (boxes.type() == DataType::int64) {
    pixel_boxes = elements<int64_t>(boxes);
  } else {
    TARE_CHECK(boxes.type() == DataType::float32, "expected boxes of float32 or int64, but got {}",
               name_of(boxes.type()));
    float_boxes = elements<float>(boxes);
  }
}

}  // namespace tare::internal
