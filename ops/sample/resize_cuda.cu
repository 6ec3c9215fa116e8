// Resize on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/sample/resize_kernels.h"

namespace tare::internal::cuda {
namespace {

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

void filter_on_cuda(KernelContext& context, const ResizePassJob& job) {
  launch_over(job.pass.output_size(), stream_of(context), filter_axis, job.pass, job.taps,
              job.extrapolation_value, static_cast<const float*>(job.input),
              static_cast<float*>(job.output));
}

TARE_CUDA_KERNEL(Resize, NearestResize<OnCuda>)
    .named("nearest", 0)
    .unless(unless_nearest)
    .layouts(Reads::any, Writes::like_input);
TARE_CUDA_KERNEL(Resize, FilteredResize<OnCuda, filter_on_cuda>)
    .named("filtered", 0)
    .types(Float32Type::values)
    .unless(unless_filtered)
    .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal::cuda
