#include "ops/cuda/blas_handle.h"

#include <bit>

#include "core/base/byte_size.h"
#include "core/base/check.h"

namespace tare::internal::cuda {
namespace {

/// Data can decide shapes, so there is no end of forms. These take under a megabyte.
constexpr size_t most_plans = 1024;

/// Below this much free memory, a handle that fails to start is taken to have run out of it.
constexpr uint64_t room_for_a_handle = 512 * mebibyte;

/// cuBLAS reports a lack of memory as "not initialized" as often as by name.
cublasLtHandle_t create_blas(int device) {
  const DeviceScope scope(device);
  cublasLtHandle_t handle = nullptr;
  const cublasStatus_t status = cublasLtCreate(&handle);
  if (status == CUBLAS_STATUS_SUCCESS) {
    return handle;
  }
  ignore(status);
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  if (status == CUBLAS_STATUS_ALLOC_FAILED || free_bytes < room_for_a_handle) {
    throw OutOfMemory(
        fmt::format("cuBLAS cannot start on cuda:{} for lack of memory: {} of {} are free", device,
                    format_bytes(free_bytes), format_bytes(total_bytes)),
        0, total_bytes - free_bytes, total_bytes);
  }
  fail(ErrorCode::device, "cuBLAS cannot start on cuda:{}: {}", device,
       cublasLtGetStatusString(status));
}

/// In bytes, up to the most that cuBLAS cares for.
uint32_t alignment_of(FloatsIn pointer) {
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(pointer.address) | 256U);
}

cudaDataType blas_type_of(FloatsIn pointer) {
  if (pointer.type == DataType::float32) {
    return CUDA_R_32F;
  }
  return pointer.type == DataType::float16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// What cuBLAS adds to the product, times beta.
FloatsIn addend_of(const Product& product) {
  return product.residual ? product.residual : FloatsIn(product.c);
}

/// cuBLAS checks the width of each value.
template <typename Descriptor, typename Attribute, typename Value>
void set(cublasStatus_t (*setter)(Descriptor*, Attribute, const void*, size_t),
         Descriptor& descriptor, Attribute attribute, const Value& value) {
  check(setter(&descriptor, attribute, static_cast<const void*>(&value), sizeof(Value)),
        "setting an attribute of a cuBLAS product");
}

/// cuBLAS is column-major, where a row-major matrix's bytes hold its transpose.
cublasLtMatrixLayoutOpaque_t layout_of(const Matrix& matrix, int64_t rows, int64_t columns,
                                       int64_t batches) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check(cublasLtMatrixLayoutInit(&layout, blas_type_of(matrix.data),
                                 matrix.transposed ? rows : columns,
                                 matrix.transposed ? columns : rows, matrix.row_stride),
        "cublasLtMatrixLayoutInit");
  if (batches > 1) {
    set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
        static_cast<int32_t>(batches));
    set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
        matrix.batch_stride);
  }
  return layout;
}

void point_to_bias(cublasLtMatmulDescOpaque_t& description, const Product& product) {
  if (product.bias) {
    set(cublasLtMatmulDescSetAttribute, description, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
        product.bias.address);
  }
}

/// Of B' A' = C', so our B is cuBLAS's A.
cublasLtMatmulDescOpaque_t description_of(const Product& product, bool allows_tf32) {
  cublasLtMatmulDescOpaque_t description{};
  const bool rounds = allows_tf32 && product.a.data.type == DataType::float32;
  check(cublasLtMatmulDescInit(
            &description, rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
        "cublasLtMatmulDescInit");
  const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    set(cublasLtMatmulDescSetAttribute, description, attribute, value);
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, product.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  describe(CUBLASLT_MATMUL_DESC_TRANSB, product.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  describe(CUBLASLT_MATMUL_DESC_EPILOGUE,
           product.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
  point_to_bias(description, product);  // The search reads its alignment from the pointer.
  return description;
}

/// Without these, cuBLAS takes every matrix to be aligned to 256 bytes.
cublasLtMatmulPreferenceOpaque_t preference_of(const Product& product, uint64_t workspace_bytes) {
  cublasLtMatmulPreferenceOpaque_t preference{};
  check(cublasLtMatmulPreferenceInit(&preference), "cublasLtMatmulPreferenceInit");
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    set(cublasLtMatmulPreferenceSetAttribute, preference, attribute, value);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.b.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.a.data));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(addend_of(product)));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.c));
  if (is_half(product.c.type)) {
    // The other ways of splitting the depth keep partial sums in the result's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }
  return preference;
}

}  // namespace

BlasHandle::BlasHandle(int device) : handle_(create_blas(device), {device}) {}

BlasHandle::Form BlasHandle::form_of(const Product& product, bool allows_tf32,
                                     uint64_t workspace_bytes) {
  const auto& [rows, depth, columns, a, b, c, c_stride, batches, alpha, bias, residual] = product;
  return {rows,
          depth,
          columns,
          batches,  //
          a.row_stride,
          a.batch_stride,
          a.transposed,
          alignment_of(a.data),  //
          b.row_stride,
          b.batch_stride,
          b.transposed,
          alignment_of(b.data),  //
          c_stride,
          alignment_of(c),
          alignment_of(addend_of(product)),  //
          bias ? alignment_of(bias) : 0,
          blas_type_of(a.data),
          blas_type_of(c),
          allows_tf32,
          static_cast<int64_t>(workspace_bytes)};
}

BlasHandle::Plan BlasHandle::search(const Product& product, bool allows_tf32,
                                    uint64_t workspace_bytes) const {
  const auto& [rows, depth, columns, a, b, c, c_stride, batches, alpha, bias, residual] = product;
  Plan plan{description_of(product, allows_tf32), layout_of(a, rows, depth, batches),
            layout_of(b, depth, columns, batches),
            layout_of({c, c_stride, rows * c_stride}, rows, columns, batches)};
  auto preference = preference_of(product, workspace_bytes);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle_.get(), &plan.description, &plan.b, &plan.a, &plan.c,
                                     &plan.c, &preference, 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) {
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (found > 0 && best.state == CUBLAS_STATUS_SUCCESS) {
      plan.algorithm = best.algo;
    }
  }
  return plan;
}

bool BlasHandle::try_multiply(const Product& product, bool allows_tf32, std::span<char> workspace,
                              cudaStream_t stream) {
  const Form form = form_of(product, allows_tf32, workspace.size());
  auto known = plans_.find(form);
  if (known == plans_.end()) {
    if (plans_.size() == most_plans) {
      plans_.clear();
    }
    known = plans_.emplace(form, search(product, allows_tf32, workspace.size())).first;
  }
  Plan& plan = known->second;
  if (!plan.algorithm) {
    return false;
  }
  point_to_bias(plan.description, product);
  const float beta = product.residual ? 1 : 0;
  check(cublasLtMatmul(handle_.get(), &plan.description, &product.alpha, product.b.data.address,
                       &plan.b, product.a.data.address, &plan.a, &beta, addend_of(product).address,
                       &plan.c, product.c.address, &plan.c, &*plan.algorithm, workspace.data(),
                       workspace.size(), stream),
        "cublasLtMatmul");
  return true;
}

}  // namespace tare::internal::cuda
