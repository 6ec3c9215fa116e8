// Calls cuBLAS, and remembers the algorithm that it chose for each form of product. It is cuBLAS's
// "Lt" interface, since a classic handle takes 64 MiB of an H100 that no allocator sees.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "ops/cuda/device_scope.h"
#include "ops/cuda/floats.h"

namespace tare::internal::cuda {

struct Matrix {
  FloatsIn data;
  /// From one stored row to the next.
  int64_t row_stride = 0;
  int64_t batch_stride = 0;
  bool transposed = false;
};

/// C = alpha A B + bias + residual, for each of a batch, whose results lie one after another.
/// It sums in float32. A and B have one type. The rest have another, which is that or float32.
struct Product {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Matrix a;
  Matrix b;
  FloatsOut c;
  int64_t c_stride = 0;
  int64_t batches = 1;
  float alpha = 1;
  /// One for each column; may be null.
  FloatsIn bias;
  /// Laid out as C is. It may be C, or null.
  FloatsIn residual;
};

/// One thread at a time uses it.
class BlasHandle {
 public:
  /// Throws OutOfMemory if cuBLAS finds no room on the device.
  explicit BlasHandle(int device);

  /// The product is not empty, and its sizes fit in 32 bits. False if cuBLAS has no way to do it.
  bool try_multiply(const Product& product, bool allows_tf32, std::span<char> workspace,
                    cudaStream_t stream);

 private:
  /// All that the choice of an algorithm depends on.
  using Form = std::array<int64_t, 20>;

  struct Plan {
    cublasLtMatmulDescOpaque_t description;
    cublasLtMatrixLayoutOpaque_t a;
    cublasLtMatrixLayoutOpaque_t b;
    cublasLtMatrixLayoutOpaque_t c;
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  static Form form_of(const Product& product, bool allows_tf32, uint64_t workspace_bytes);
  Plan search(const Product& product, bool allows_tf32, uint64_t workspace_bytes) const;

  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  std::map<Form, Plan> plans_;
};

}  // namespace tare::internal::cuda
