// RoiAlign and tare.PyramidRoiAlign on CUDA, channels-last on both sides, so that a warp reads and
// writes whole lines.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
#include "ops/detection/roi_align.h"

namespace tare::internal::cuda {
namespace {

/// The levels, with their types.
using LevelFloats = std::array<FloatsIn, RoiAlignAttributes::most_levels>;

__global__ void align_regions(const __grid_constant__ RoiAlignAttributes attributes,
                              const __grid_constant__ RoiSources sources,
                              const __grid_constant__ LevelFloats levels,
                              ImagesAt<FloatsOut> output, Fault fault) {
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
        const FloatsIn plane = levels[sources.level_of[region]] + channel;
        result = grid.pool(y, x, attributes.takes_maximum, [&](int64_t row, int64_t column) {
          return load(plane, input.offset(grid.image, row, column));
        });
      } else {
        fault.raise();
      }
    }
    store(result, output.data, index);
  }
}

class RoiAlignCuda final : public SimpleKernel {
 public:
  explicit RoiAlignCuda(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    const Fault fault = queue_of(context).fault(
        "a batch index is out of range, or a region needs too many samples");
    const RoiSources sources(attributes_, context.inputs());
    const size_t first = attributes_.is_pyramid ? context.inputs().size() - sources.level_count : 0;
    LevelFloats levels{};
    for (int64_t level = 0; level < sources.level_count; ++level) {
      levels[level] = floats_in(context.input(first + level));
    }
    Tensor& output = context.output(0);
    launch_over(output.element_count(), stream_of(context), align_regions, attributes_, sources,
                levels, images_at(floats_out(output), output.shape()), fault);
  }

 private:
  RoiAlignAttributes attributes_;
};

EngineBuilder roi_align_engine(std::string op) {
  return engine_of<RoiAlignCuda>(std::move(op))
      .types(Float32Type::values)
      .mixes_floats()
      .layouts(Reads::channels_last, Writes::like_input);
}

TARE_CUDA_ENGINE = roi_align_engine("RoiAlign");
TARE_CUDA_ENGINE = roi_align_engine("tare.PyramidRoiAlign");

}  // namespace
}  // namespace tare::internal::cuda
