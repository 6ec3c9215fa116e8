// BitCast on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/small_types/bit_cast.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(BitCast, BitCastKernel<OnCuda>);

}  // namespace
}  // namespace tare::internal::cuda
