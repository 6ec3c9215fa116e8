// CumSum and CumProd on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/reduce/cumulative.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(CumSum, CumulativeKernel<OnCuda, reduce::ReduceSum, DeviceNumbers>)
    .types(DeviceNumbers::values)
    .in_place();
TARE_CUDA_KERNEL(CumProd, CumulativeKernel<OnCuda, reduce::ReduceProd, DeviceNumbers>)
    .types(DeviceNumbers::values)
    .in_place();

}  // namespace
}  // namespace tare::internal::cuda
