#include "ops/cuda/gemm.h"

#include <limits>

#include "core/base/byte_size.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

int narrow(int64_t size) {
  TARE_CHECK_SUPPORTED(size <= std::numeric_limits<int>::max(),
                       "a matrix has a side of {}, which is too long for cuBLAS", size);
  return static_cast<int>(size);
}

__global__ void scale_rows(float* c, int64_t count, int64_t columns, int64_t stride, float beta) {
  for (int64_t row : grid_range(count)) {
    const int64_t column = peel(row, columns);
    c[row * stride + column] = beta == 0 ? 0 : beta * c[row * stride + column];
  }
}

__global__ void finish_elements(Epilogue epilogue, float* output, int64_t count, int64_t columns) {
  for (const int64_t index : grid_range(count)) {
    int64_t row = index;
    output[index] = finish(output[index], epilogue, peel(row, columns), index);
  }
}

}  // namespace

// NVIDIA advises 32 MiB on its newest GPUs. Only a large product can use that, and a small model's
// budget should not have to hold it.
uint64_t Blas::scratch_bytes(double multiplications) {
  return multiplications >= 0x1p28 ? 32 * mebibyte : mebibyte;
}

Blas::Blas(KernelContext& context, double multiplications) : stream_(stream_of(context)) {
  const uint64_t bytes = scratch_bytes(multiplications);
  check(cublasSetStream(stream_.blas(), stream_.native()), "cublasSetStream");
  check(
      cublasSetWorkspace(stream_.blas(), context.scratch<char>(static_cast<int64_t>(bytes)), bytes),
      "cublasSetWorkspace");
  check(cublasSetMathMode(stream_.blas(), queue_of(context).allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH
                                                                        : CUBLAS_DEFAULT_MATH),
        "cublasSetMathMode");
}

void Blas::multiply(const Product& product) const {
  if (product.depth == 0) {
    const int64_t count = product.batches * product.rows * product.columns;
    launch_over(count, stream_, scale_rows, product.c, count, product.columns, product.c_stride,
                product.beta);
  } else if (product.batches == 1 || (product.a.batch_stride != 0 && product.b.batch_stride != 0)) {
    call(product);
  } else {
    // The manual does not allow a stride of 0.
    for (int64_t batch = 0; batch < product.batches; ++batch) {
      Product single = product;
      single.batches = 1;
      single.a.data += batch * product.a.batch_stride;
      single.b.data += batch * product.b.batch_stride;
      single.c += batch * product.rows * product.c_stride;
      call(single);
    }
  }
}

// cuBLAS is column-major, where these same bytes hold the transposes: so it computes B' A' = C'.
void Blas::call(const Product& product) const {
  const auto operation = [](const Matrix& matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto& [rows, depth, columns, a, b, c, c_stride, batches, alpha, beta] = product;
  check(cublasSgemmStridedBatched(stream_.blas(), operation(b), operation(a), narrow(columns),
                                  narrow(rows), narrow(depth), &alpha, b.data, narrow(b.row_stride),
                                  b.batch_stride, a.data, narrow(a.row_stride), a.batch_stride,
                                  &beta, c, narrow(c_stride), rows * c_stride, narrow(batches)),
        "cublasSgemmStridedBatched");
  ++stream_.counts.launches;
}

float beta_for_residual(Epilogue& epilogue, const Tensor& output) {
  if (epilogue.residual != output.data()) {
    return 0;
  }
  epilogue.residual = nullptr;
  return 1;
}

void apply_epilogue(const Epilogue& epilogue, Tensor& output, int64_t columns, CudaStream& stream) {
  if (epilogue.bias != nullptr || epilogue.residual != nullptr ||
      epilogue.activation.kind != Activation::Kind::none) {
    launch_over(output.element_count(), stream, finish_elements, epilogue, elements<float>(output),
                output.element_count(), columns);
  }
}

}  // namespace tare::internal::cuda
