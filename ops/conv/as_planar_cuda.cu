// The first step of a 3-D convolution on CUDA.
#include "ops/conv/as_planar.h"
#include "ops/cuda/on_cuda.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_ENGINE =
    engine_of<StackSlicesKernel<OnCuda>>("tare.StackSlices").types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
