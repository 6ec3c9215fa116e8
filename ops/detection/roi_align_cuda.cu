// RoiAlign on CUDA, channels-last on both sides, so that a warp reads and writes whole lines.
#include "ops/conv/images.h"
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/detection/roi_align.h"

namespace tare::internal::cuda {
namespace {

template <typename Index>
__global__ void align_regions(RoiAlignAttributes attributes, Images<const float> input,
                              const float* boxes, const Index* images, Images<float> output,
                              Fault fault) {
  for (const int64_t index : grid_range(output.pixel_count() * output.channels)) {
    int64_t region = index;
    const int64_t channel = peel(region, output.channels);
    const int64_t x = peel(region, output.width);
    const int64_t y = peel(region, output.height);
    const RoiGrid grid(attributes, boxes + 4 * region, input.height, input.width);
    const int64_t image = images[region];
    if (image < 0 || image >= input.count || !grid.is_workable()) {
      fault.raise();
      output.data[index] = 0;
    } else {
      output.data[index] = grid.pool(y, x, attributes.takes_maximum,
                                     input.data + input.offset(image, 0, 0) + channel,
                                     input.width * input.channels, input.channels);
    }
  }
}

class RoiAlignCuda final : public SimpleKernel {
 public:
  explicit RoiAlignCuda(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    const Fault fault = queue_of(context).fault(
        "a batch index is out of range, or a region needs too many samples");
    IndexTypes::visit(context.input(2).type(), [&]<typename Index>() {
      launch_over(context.output(0).element_count(), stream_of(context), align_regions<Index>,
                  attributes_, images_in(context.input(0)), elements<float>(context.input(1)),
                  elements<Index>(context.input(2)), images_in(context.output(0)), fault);
    });
  }

 private:
  RoiAlignAttributes attributes_;
};

TARE_CUDA_KERNEL(RoiAlign, RoiAlignCuda)
    .types(Float32Type::values)
    .layouts(Reads::channels_last, Writes::like_input);

}  // namespace
}  // namespace tare::internal::cuda
