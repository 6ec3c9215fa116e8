// The recurrence of RNN, GRU and LSTM on CUDA.
#include "ops/cuda/gemm.h"
#include "ops/cuda/on_cuda.h"
#include "ops/recurrent/recurrence.h"

namespace tare::internal::cuda {
namespace {

struct BlasWeights {
  size_t input;

  struct Product {
    size_t input;
    int64_t rows;

    static uint64_t scratch_bytes() { return Blas::least_workspace; }

    auto multiplier(KernelContext& context) const {
      const Tensor& weights = context.input(input);
      return [this, &weights, blas = Blas(context, scratch_bytes())](const float* left,
                                                                     float* product) {
        const int64_t columns = weights.shape()[0];
        const int64_t depth = weights.shape()[1];
        blas.multiply({rows,
                       depth,
                       columns,
                       {left, depth},
                       {elements<float>(weights), depth, 0, true},
                       product,
                       columns});
      };
    }
  };

  static void prepare(Preparation& /*preparation*/) {}
  Product bind(const KernelShapes& /*shapes*/, int64_t rows) const { return {input, rows}; }
};

TARE_CUDA_ENGINE = engine_of<RecurrenceKernel<OnCuda, BlasWeights>>("tare.Recurrence")
                       .named("cublas", 0)
                       .types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
