// tare.PickMasks on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/detection/pick_masks.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_ENGINE = engine_of<PickMasks<OnCuda>>("tare.PickMasks")
                       .types(Float32Type::values)
                       .layouts(Reads::any, Writes::row_major);

}  // namespace
}  // namespace tare::internal::cuda
