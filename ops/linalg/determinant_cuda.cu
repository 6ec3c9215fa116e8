// Det on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/linalg/determinant.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(Det, DeterminantKernel<OnCuda>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
