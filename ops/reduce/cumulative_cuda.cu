// CumSum and CumProd on CUDA.
#include "ops/cuda/each_index.h"
#include "ops/reduce/cumulative.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(CumSum, CumulativeKernel<EachOnCuda, reduce::ReduceSum, DeviceNumbers>)
    .types(DeviceNumbers::values)
    .in_place();
TARE_CUDA_KERNEL(CumProd, CumulativeKernel<EachOnCuda, reduce::ReduceProd, DeviceNumbers>)
    .types(DeviceNumbers::values)
    .in_place();

}  // namespace
}  // namespace tare::internal::cuda
