// One call of cuBLAS, spelled out, for the tests of the simulator and of what it assumes.
#pragma once

#include <cublasLt.h>

#include <cstdint>

namespace cudasim {

/// D = 2 A' B + D + bias, column-major, with D of 3 x 5 and a depth of 2.
struct PlainProduct {
  const float* a = nullptr;
  const float* b = nullptr;
  float* d = nullptr;
  const float* bias = nullptr;
  float beta = 1;
  int64_t a_leading = 2;
  /// Each has a B and a D of its own, and all share A.
  int32_t batches = 1;
  /// What the search for an algorithm is told of every matrix.
  uint32_t alignment = sizeof(float);

  cublasStatus_t run(cudaStream_t stream, size_t workspace_offset = 0) const {
    constexpr size_t workspace_bytes = 1U << 16U;
    cublasLtMatmulDescOpaque_t description{};
    cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
      cublasLtMatmulDescSetAttribute(&description, attribute, static_cast<const void*>(&value),
                                     sizeof(decltype(value)));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    if (bias != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    auto left = layout(2, 3, a_leading, 0);
    auto right = layout(2, 5, 2, 10);
    auto result = layout(3, 5, 3, 15);

    cublasLtHandle_t handle = nullptr;
    void* workspace = nullptr;
    cublasLtCreate(&handle);
    cudaMalloc(&workspace, 2 * workspace_bytes);
    auto wishes = preference();
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, &description, &left, &right, &result, &result, &wishes, 1, &best, &found);
    if (status == CUBLAS_STATUS_SUCCESS) {
      const float alpha = 2;
      status = cublasLtMatmul(
          handle, &description, &alpha, a, &left, b, &right, &beta, d, &result, d, &result,
          &best.algo, static_cast<char*>(workspace) + workspace_offset, workspace_bytes, stream);
    }
    cudaStreamSynchronize(stream);
    cublasLtDestroy(handle);
    cudaFree(workspace);
    return status;
  }

  cublasLtMatmulPreferenceOpaque_t preference() const {
    cublasLtMatmulPreferenceOpaque_t made{};
    cublasLtMatmulPreferenceInit(&made);
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      cublasLtMatmulPreferenceSetAttribute(&made, matrix, &alignment, sizeof alignment);
    }
    return made;
  }

  cublasLtMatrixLayoutOpaque_t layout(int rows, int columns, int64_t leading,
                                      int64_t stride) const {
    cublasLtMatrixLayoutOpaque_t made{};
    cublasLtMatrixLayoutInit(&made, CUDA_R_32F, rows, columns, leading);
    cublasLtMatrixLayoutSetAttribute(&made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
                                     sizeof batches);
    cublasLtMatrixLayoutSetAttribute(&made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                     sizeof stride);
    return made;
  }
};

}  // namespace cudasim
