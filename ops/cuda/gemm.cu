#include "ops/cuda/gemm.h"

#include "core/base/byte_size.h"
#include "ops/cuda/indexer.h"
#include "ops/cuda/lanes.h"

namespace tare::internal::cuda {
namespace {

/// What is left of a product whose depth is 0.
__global__ void add_terms(Product product, int64_t count) {
  for (int64_t row : grid_range(count)) {
    const int64_t column = peel(row, product.columns);
    const int64_t at = row * product.c_stride + column;
    product.c[at] = finish(0, {product.bias, product.residual}, column, at);
  }
}

template <int width>
__global__ void activate_elements(Activation activation, float* values, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    Lanes<width> lanes = load<width>(values + index * width);
    for (float& value : lanes.values) {
      value = activate(value, activation);
    }
    store(lanes, values + index * width);
  }
}

/// cuBLAS is column-major, where a row-major matrix's bytes hold its transpose.
cublasLtMatrixLayoutOpaque_t layout_of(const Matrix& matrix, int64_t rows, int64_t columns,
                                       int32_t batches) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, matrix.transposed ? rows : columns,
                                 matrix.transposed ? columns : rows, matrix.row_stride),
        "cublasLtMatrixLayoutInit");
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, const auto& value) {
    check(cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value),
          "cublasLtMatrixLayoutSetAttribute");
  };
  if (batches > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  }
  return layout;
}

/// Of B' A' = C'.
cublasLtMatmulDescOpaque_t description_of(const Product& product, bool allows_tf32) {
  cublasLtMatmulDescOpaque_t description{};
  check(cublasLtMatmulDescInit(&description,
                               allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                               CUDA_R_32F),
        "cublasLtMatmulDescInit");
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    check(cublasLtMatmulDescSetAttribute(&description, attribute, static_cast<const void*>(&value),
                                         sizeof(decltype(value))),
          "cublasLtMatmulDescSetAttribute");
  };
  if (product.b.transposed) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  }
  if (product.a.transposed) {
    set(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T);
  }
  if (product.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  }
  return description;
}

}  // namespace

// With too few results to fill the GPU, cuBLAS splits the depth and keeps the partial results in
// its workspace. On an H100 that is up to 2.6 times as fast. NVIDIA advises at most 32 MiB.
uint64_t Blas::workspace_for(const Node& node, int64_t rows, int64_t depth, int64_t columns) {
  constexpr int64_t tile = 64;
  constexpr uint64_t most = 32 * mebibyte;
  const uint64_t result = scratch_for<float>(round_up(rows, tile) * round_up(columns, tile));
  if (node.lean || depth < 512 || result > most / 4) {
    return least_workspace;
  }
  return std::clamp(result * std::min<uint64_t>(depth / 32, 64), least_workspace, most);
}

Blas::Blas(KernelContext& context, uint64_t workspace_bytes)
    : stream_(stream_of(context)),
      allows_tf32_(queue_of(context).allows_rounding),
      workspace_(context.scratch<char>(static_cast<int64_t>(workspace_bytes)), workspace_bytes) {}

void Blas::multiply(const Product& product) const {
  const auto& [rows, depth, columns, a, b, c, c_stride, batches, alpha, bias, residual] = product;
  if (depth == 0) {
    launch_over(batches * rows * columns, stream_, add_terms, product, batches * rows * columns);
    return;
  }
  constexpr int64_t most_batches = 65535;  // They go along a grid's third axis.
  auto description = description_of(product, allows_tf32_);
  const float beta = residual != nullptr ? 1 : 0;
  for (int64_t first = 0; first < batches; first += most_batches) {
    const auto count = static_cast<int32_t>(std::min(batches - first, most_batches));
    auto left = layout_of(a, rows, depth, count);
    auto right = layout_of(b, depth, columns, count);
    auto result = layout_of({c, c_stride, rows * c_stride}, rows, columns, count);
    const int64_t at = first * rows * c_stride;
    check(cublasLtMatmul(stream_.blas(), &description, &alpha, b.data + first * b.batch_stride,
                         &right, a.data + first * a.batch_stride, &left, &beta,
                         (residual != nullptr ? residual : c) + at, &result, c + at, &result,
                         nullptr, workspace_.data(), workspace_.size(), stream_.native()),
          "cublasLtMatmul");
    ++stream_.counts.launches;
  }
}

void apply_activation(const Activation& activation, Tensor& output, CudaStream& stream) {
  if (activation.kind != Activation::Kind::none) {
    with_lanes(output.element_count(), {output.data()}, [&]<int width>() {
      const int64_t count = output.element_count() / width;
      launch_over(count, stream, activate_elements<width>, activation, elements<float>(output),
                  count);
    });
  }
}

}  // namespace tare::internal::cuda
