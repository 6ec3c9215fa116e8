// QuantizeLinear and DequantizeLinear on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/elementwise/quantize.h"

namespace tare::internal::cuda {
namespace {

EngineBuilder quantizing() {
  return engine_of<RescaleKernel<OnCuda, Quantize>>("QuantizeLinear").types(Float32Type::values);
}

EngineBuilder dequantizing() {
  return engine_of<RescaleKernel<OnCuda, Dequantize>>("DequantizeLinear")
      .types(DequantizedTypes::values);
}

TARE_CUDA_ENGINE = quantizing();
TARE_CUDA_ENGINE = in_any_layout(quantizing());
TARE_CUDA_ENGINE = dequantizing();
TARE_CUDA_ENGINE = in_any_layout(dequantizing());

}  // namespace
}  // namespace tare::internal::cuda
