// GridSample and AffineGrid on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/sample/grid_sample.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(GridSample, GridSampleKernel<OnCuda>).types(Float32Type::values);
TARE_CUDA_KERNEL(AffineGrid, AffineGridKernel<OnCuda>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
