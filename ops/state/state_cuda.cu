// The operators that carry a decoder's state, on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/state/causal_conv.h"
#include "ops/state/linear_attention.h"
#include "ops/state/tensor_scatter.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(TensorScatter, TensorScatterKernel<OnCuda>).in_place();
TARE_CUDA_KERNEL(CausalConvWithState, CausalConvKernel<OnCuda>).types(Float32Type::values);
TARE_CUDA_KERNEL(LinearAttention, LinearAttentionKernel<OnCuda>).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
