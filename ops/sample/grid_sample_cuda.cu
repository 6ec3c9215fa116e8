// GridSample and AffineGrid on CUDA.
#include "ops/cuda/each_index.h"
#include "ops/sample/grid_sample.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(GridSample, GridSampleKernel<EachOnCuda>).types(Float32Type::values);
TARE_CUDA_KERNEL(AffineGrid, AffineGridKernel<EachOnCuda>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
