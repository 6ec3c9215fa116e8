// The kernels behind ONNX Runtime's attention operators, on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/optimised/cache_update.h"
#include "ops/optimised/key_mask.h"
#include "ops/optimised/rotary.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(tare.KeyMask, KeyMaskKernel<OnCuda>);
TARE_CUDA_KERNEL(tare.UpdateCache, UpdateCacheKernel<OnCuda>);
TARE_CUDA_KERNEL(com.microsoft.RotaryEmbedding, RotaryKernel<OnCuda>)
    .types(Float32Type::values)
    .in_place();

}  // namespace
}  // namespace tare::internal::cuda
