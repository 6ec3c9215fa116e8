// Row-major matrix products through cuBLAS, and the epilogue after them.
#pragma once

#include "ops/cuda/kernel.h"
#include "ops/cuda/launch.h"

namespace tare::internal::cuda {

struct Matrix {
  const float* data = nullptr;
  /// From one stored row to the next.
  int64_t row_stride = 0;
  int64_t batch_stride = 0;
  bool transposed = false;
};

/// C = alpha A B + beta C, for each of a batch.
struct Product {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Matrix a;
  Matrix b;
  float* c = nullptr;
  int64_t c_stride = 0;
  int64_t batches = 1;
  float alpha = 1;
  float beta = 0;
};

/// cuBLAS with a workspace from a kernel's scratch.
class Blas {
 public:
  /// For products of about that many multiplications.
  static uint64_t scratch_bytes(double multiplications);

  Blas(KernelContext& context, double multiplications);

  /// The results of a batch lie one after another. The depth may be 0, and a batch stride too.
  void multiply(const Product& product) const;

 private:
  void call(const Product& product) const;

  CudaStream& stream_;
};

/// For a kernel to apply as it stores. `at` is the offset in the output.
__device__ inline float finish(float sum, const Epilogue& epilogue, int64_t channel, int64_t at) {
  sum += epilogue.bias != nullptr ? epilogue.bias[channel] : 0;
  sum += epilogue.residual != nullptr ? epilogue.residual[at] : 0;
  const Activation& activation = epilogue.activation;
  if (activation.kind == Activation::Kind::clamp) {
    sum = sum < activation.low ? activation.low : sum;
    return sum > activation.high ? activation.high : sum;
  }
  return activation.kind == Activation::Kind::gelu ? 0.5F * sum * (1 + erff(sum * 0.707106781F))
                                                   : sum;
}

/// If the residual is the output's own memory, takes it out of the epilogue and gives 1: the beta
/// that makes cuBLAS add it. Otherwise gives 0.
float beta_for_residual(Epilogue& epilogue, const Tensor& output);

/// In place, on rows of `columns`. It launches nothing for an empty epilogue.
void apply_epilogue(const Epilogue& epilogue, Tensor& output, int64_t columns, CudaStream& stream);

}  // namespace tare::internal::cuda
