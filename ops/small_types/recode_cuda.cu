// The small types on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/small_types/recode.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_ENGINE = engine_of<RecodeKernel<OnCuda>>("tare.Encode");
TARE_CUDA_ENGINE = engine_of<RecodeKernel<OnCuda>>("tare.Decode");

}  // namespace
}  // namespace tare::internal::cuda
