// Col2Im, DeformConv's patches and MaxRoiPool on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/patches/col2im.h"
#include "ops/patches/deformed_patches.h"
#include "ops/patches/max_roi_pool.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(Col2Im, Col2ImKernel<OnCuda>).types(FloatTypes::values);
TARE_CUDA_KERNEL(tare.DeformedPatches, DeformedPatchesKernel<OnCuda>).types(FloatTypes::values);
TARE_CUDA_KERNEL(MaxRoiPool, MaxRoiPoolKernel<OnCuda>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
