// RoiAlign and tare.PyramidRoiAlign on CUDA, channels-last on both sides, so that a warp reads and
// writes whole lines.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/detection/roi_align.h"

namespace tare::internal::cuda {
namespace {

__global__ void align_regions(const __grid_constant__ RoiAlignAttributes attributes,
                              const __grid_constant__ RoiSources sources, Images<float> output,
                              Fault fault) {
  for (const int64_t index : grid_range(output.pixel_count() * output.channels)) {
    int64_t region = index;
    const int64_t channel = peel(region, output.channels);
    const int64_t x = peel(region, output.width);
    const int64_t y = peel(region, output.height);
    float result = 0;
    if (sources.has_level(region)) {
      const RoiGrid grid(attributes, sources, region);
      const Images<const float>& input = grid.input;
      if (grid.has_image() && grid.is_workable()) {
        result = grid.pool(y, x, attributes.takes_maximum,
                           input.data + input.offset(grid.image, 0, 0) + channel,
                           input.width * input.channels, input.channels);
      } else {
        fault.raise();
      }
    }
    output.data[index] = result;
  }
}

class RoiAlignCuda final : public SimpleKernel {
 public:
  explicit RoiAlignCuda(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    const Fault fault = queue_of(context).fault(
        "a batch index is out of range, or a region needs too many samples");
    launch_over(context.output(0).element_count(), stream_of(context), align_regions, attributes_,
                RoiSources(attributes_, context.inputs()), images_in(context.output(0)), fault);
  }

 private:
  RoiAlignAttributes attributes_;
};

EngineBuilder roi_align_engine(std::string op) {
  return engine_of<RoiAlignCuda>(std::move(op))
      .types(Float32Type::values)
      .layouts(Reads::channels_last, Writes::like_input);
}

TARE_CUDA_ENGINE = roi_align_engine("RoiAlign");
TARE_CUDA_ENGINE = roi_align_engine("tare.PyramidRoiAlign");

}  // namespace
}  // namespace tare::internal::cuda
