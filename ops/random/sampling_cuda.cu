// Random numbers on CUDA, from a key that the host has drawn.
#include "ops/cuda/on_cuda.h"
#include "ops/random/sampling.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(tare.NormalNoise, NoiseKernel<OnCuda, true>).types(NoiseTypes::values);
TARE_CUDA_KERNEL(tare.UniformNoise, NoiseKernel<OnCuda, false>).types(NoiseTypes::values);
TARE_CUDA_KERNEL(tare.PickClasses, PickClassesKernel<OnCuda>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
