// Resize on CUDA. The host works out each axis's positions and weights, which are few, so both
// devices round them alike.
#include <cstring>

#include "ops/cuda/copy.h"
#include "ops/cuda/indexer.h"
#include "ops/sample/resize_filter.h"

namespace tare::internal::cuda {
namespace {

class NearestResize final : public SimpleKernel {
 public:
  explicit NearestResize(const Node& node) : attributes_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return remap_scratch_bytes(shapes);
  }

  void run(KernelContext& context) const override {
    const ResizeAxes axes = attributes_.axes_of(context.inputs());
    uint64_t filler = 0;
    AllTypes::visit(context.input(0).type(), [&]<typename T>() {
      const T value = convert<T>(attributes_.extrapolation_value);
      std::memcpy(&filler, &value, sizeof value);
    });
    remap(
        context,
        [&](int axis, int64_t position) {
          return attributes_.nearest_source_of(axes[axis], position);
        },
        filler);
  }

 private:
  ResizeAttributes attributes_;
};

__global__ void filter_axis(ResizePass pass, const ResizeTap* all_taps, float extrapolation,
                            const float* input, float* output) {
  for (const int64_t index : grid_range(pass.outer * pass.axis.output * pass.inner)) {
    int64_t outer = index;
    const int64_t within = peel(outer, pass.inner);
    const ResizeTap* taps = all_taps + peel(outer, pass.axis.output) * pass.taps;
    const float* line = input + outer * pass.axis.input * pass.inner + within;
    float sum = taps[0].offset < 0 ? extrapolation : 0;
    for (int64_t tap = 0; tap < pass.taps && taps[0].offset >= 0; ++tap) {
      sum += static_cast<float>(taps[tap].weight) * line[taps[tap].offset];
    }
    output[index] = sum;
  }
}

class FilteredResize final : public SimpleKernel {
 public:
  explicit FilteredResize(const Node& node) : filter_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return filter_.scratch_bytes(shapes.inputs());
  }

  void run(KernelContext& context) const override {
    const std::vector<ResizePass> passes = filter_.passes_of(context.inputs());
    if (passes.empty()) {
      StridedCopy(BlockMove::whole(context.input(0), context.output(0)))(
          context.input(0), context.output(0), stream_of(context));
    }
    const auto* source = elements<float>(context.input(0));
    for (const ResizePass& pass : passes) {
      const auto* taps =
          upload_table<ResizeTap>(context, pass.axis.output * pass.taps,
                                  [&](ResizeTap* table) { filter_.find_taps(pass, table); });
      float* result = &pass == &passes.back() ? elements<float>(context.output(0))
                                              : context.scratch<float>(pass.output_size());
      launch_over(pass.output_size(), stream_of(context), filter_axis, pass, taps,
                  filter_.extrapolation_value(), source, result);
      source = result;
    }
  }

 private:
  ResizeFilter filter_;
};

TARE_CUDA_KERNEL(Resize, NearestResize)
    .named("nearest", 0)
    .unless(unless_nearest)
    .layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Resize, FilteredResize)
    .named("filtered", 0)
    .types(Float32Type::values)
    .unless(unless_filtered)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal::cuda
