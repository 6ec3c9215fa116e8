// Row-major matrix products of any size and alignment, and the epilogue after them.
#pragma once

#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"

namespace tare::internal::cuda {

/// An Epilogue as kernels read it.
struct DeviceEpilogue {
  FloatsIn bias;
  FloatsIn residual;
  Activation activation;

  static DeviceEpilogue of(const Epilogue& epilogue) {
    return {floats_in(epilogue.bias), floats_in(epilogue.residual), epilogue.activation};
  }
};

/// cuBLAS with a workspace from a kernel's scratch.
class Blas {
 public:
  /// Enough for products that cuBLAS does in one piece.
  static constexpr uint64_t least_workspace = uint64_t{1} << 20U;
  static uint64_t workspace_for(const Node& node, int64_t rows, int64_t depth, int64_t columns);

  Blas(KernelContext& context, uint64_t workspace_bytes);

  /// In float32, whatever the session allows.
  Blas without_tf32() const;

  /// The depth may be 0, and a batch stride too.
  void multiply(const Product& product) const;

 private:
  void multiply_piece(Product product) const;

  CudaStream& stream_;
  bool allows_tf32_;
  std::span<char> workspace_;
};

__device__ inline float activate(float value, const Activation& activation) {
  if (activation.kind == Activation::Kind::clamp) {
    value = value < activation.low ? activation.low : value;
    return value > activation.high ? activation.high : value;
  }
  return activation.kind == Activation::Kind::gelu ? 0.5F * value * (1 + erff(value * 0.707106781F))
                                                   : value;
}

/// For a kernel to apply as it stores. `at` is the offset in the output.
__device__ inline float finish(float sum, const DeviceEpilogue& epilogue, int64_t channel,
                               int64_t at) {
  sum += epilogue.bias ? load(epilogue.bias, channel) : 0;
  sum += epilogue.residual ? load(epilogue.residual, at) : 0;
  return activate(sum, epilogue.activation);
}

/// In place. cuBLAS's own ReLU is not used, because it does not promise to keep a NaN.
void apply_activation(const Activation& activation, Tensor& output, CudaStream& stream);

}  // namespace tare::internal::cuda
