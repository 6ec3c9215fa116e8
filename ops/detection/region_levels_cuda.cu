// tare.RegionLevels on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/detection/region_levels.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_ENGINE = engine_of<RegionLevels<OnCuda>>("tare.RegionLevels").types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
