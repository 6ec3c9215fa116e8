// The operators of box_kernels.h on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/detection/box_kernels.h"
#include "ops/detection/suppress_cuda.h"

namespace tare::internal::cuda {
namespace {

struct Describe {
  template <typename KernelType>
  DeferredEngine operator()(std::string op) const {
    return engine_of<KernelType>(std::move(op)).types(Float32Type::values);
  }
};

const auto engines = with_box_kernels<OnCuda, CudaSuppressor>(Describe());

}  // namespace
}  // namespace tare::internal::cuda
