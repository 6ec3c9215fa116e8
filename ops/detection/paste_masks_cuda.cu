// tare.PasteMasks on CUDA. Most of the result is zeros, so it goes as fast as memory can be
// written.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
#include "ops/detection/paste_masks.h"

namespace tare::internal::cuda {
namespace {

__global__ void place_mask_boxes(const __grid_constant__ PasteJob job, PastedBox* boxes) {
  for (const int64_t index : grid_range(job.count)) {
    boxes[index] = job.box(index);
  }
}

/// A group of lanes may run on into the next row, so that any width keeps the stores aligned.
template <int width>
__global__ void paste_mask_pixels(const __grid_constant__ PasteJob job, Divisor columns,
                                  Divisor rows, const PastedBox* boxes, float* output) {
  for (const int64_t group : grid_range(job.count * job.height * job.width / width)) {
    Lanes<width> lanes{};
    for (int lane = 0; lane < width; ++lane) {
      int64_t index = group * width + lane;
      const int64_t x = peel(index, columns);
      const int64_t y = peel(index, rows);
      if (const PastedBox& box = boxes[index]; box.down.covers(y) && box.across.covers(x)) {
        const MaskSample down = box.down.sample(y);
        const MaskSample across = box.across.sample(x);
        lanes.values[lane] =
            down.blend(job.sample(index, down.low, across), job.sample(index, down.high, across));
      }
    }
    store(lanes, output + group * width);
  }
}

class PasteMasksCuda final : public SimpleKernel {
 public:
  explicit PasteMasksCuda(const Node& node) : node_(node) {}

 private:
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<PastedBox>(shapes.output(0).shape()[0]);
  }

  void run(KernelContext& context) const override {
    const PasteJob job(node_, context.inputs());
    auto* boxes = context.scratch<PastedBox>(job.count);
    launch_over(job.count, stream_of(context), place_mask_boxes, job, boxes);
    float* output = elements<float>(context.output(0));
    const int64_t count = context.output(0).element_count();
    with_lanes(count, {output}, [&]<int width>() {
      launch_over(count / width, stream_of(context), paste_mask_pixels<width>, job,
                  Divisor::of(job.width), Divisor::of(job.height), boxes, output);
    });
  }

  const Node& node_;
};

TARE_CUDA_ENGINE = engine_of<PasteMasksCuda>("tare.PasteMasks").types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
