// cuBLAS: handles, and the float32 matrix product in column-major order.
#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tests/cudasim/machine.h"

struct cublasContext {  // NOLINT(readability-identifier-naming): cuBLAS's name.
  int device;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  bool tf32 = false;
};

namespace cudasim {
namespace {

struct Operand {
  const float* data;
  bool transposed;
  int64_t leading;
  int64_t stride;

  /// The elements that one matrix spans, if it is `rows` by `columns` after transposing.
  int64_t span(int64_t rows, int64_t columns) const {
    return transposed ? (rows - 1) * leading + columns : (columns - 1) * leading + rows;
  }
  float at(int64_t batch, int64_t row, int64_t column) const {
    return data[batch * stride + (transposed ? row * leading + column : column * leading + row)];
  }
};

struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t batches;
  float alpha;
  float beta;
  Operand a;
  Operand b;
  Operand c;
  bool tf32;
};

constexpr int64_t panel_rows = 16;
constexpr int64_t panel_columns = 6;
using Column = float __attribute__((vector_size(panel_rows * sizeof(float))));
using Tile = std::array<Column, panel_columns>;

// ThreadSanitizer cannot start with functions that are resolved at load time.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void multiply_panels(const float* a, const float* b, int64_t depth, float* tile) {
  Tile sums{};
  for (int64_t step = 0; step < depth; ++step) {
    Column column;
    std::memcpy(&column, a + step * panel_rows, sizeof column);
#pragma GCC unroll 6
    for (int64_t index = 0; index < panel_columns; ++index) {
      sums[index] += column * b[step * panel_columns + index];
    }
  }
  std::memcpy(tile, sums.data(), sizeof sums);
}

/// Panels of `width` lines, filled up with zeros. `element(line, step)` gives the values.
std::vector<float> pack(int64_t lines, int64_t width, const Product& product, const auto& element) {
  std::vector<float> panels((lines + width - 1) / width * width * product.k);
  for (int64_t first = 0; first < lines; first += width) {
    for (int64_t step = 0; step < product.k; ++step) {
      for (int64_t line = first; line < std::min(lines, first + width); ++line) {
        // TF32 keeps 10 bits of the mantissa.
        const auto bits = std::bit_cast<uint32_t>(element(line, step));
        panels[first * product.k + step * width + line - first] =
            std::bit_cast<float>(product.tf32 ? (bits + 0x1000U) & ~0x1FFFU : bits);
      }
    }
  }
  return panels;
}

void multiply(const Product& product, int64_t batch) {
  const auto& [m, n, k, batches, alpha, beta, a, b, c, tf32] = product;
  const std::vector<float> left = pack(m, panel_rows, product, [&](int64_t row, int64_t step) {
    return product.a.at(batch, row, step);
  });
  const std::vector<float> right =
      pack(n, panel_columns, product,
           [&](int64_t column, int64_t step) { return product.b.at(batch, step, column); });
  std::array<float, panel_rows * panel_columns> tile{};
  for (int64_t column = 0; column < n; column += panel_columns) {
    for (int64_t row = 0; row < m; row += panel_rows) {
      multiply_panels(&left[row * k], &right[column * k], k, tile.data());
      for (int64_t j = 0; j < std::min(panel_columns, n - column); ++j) {
        float* out = const_cast<float*>(c.data) + batch * c.stride + (column + j) * c.leading + row;
        for (int64_t i = 0; i < std::min(panel_rows, m - row); ++i) {
          out[i] = alpha * tile[j * panel_rows + i] + (beta != 0 ? beta * out[i] : 0);
        }
      }
    }
  }
}

void check_operands(const Product& product, int device) {
  const auto& [m, n, k, batches, alpha, beta, a, b, c, tf32] = product;
  require(m > 0 && n > 0 && k > 0 && batches > 0, "B3", "an empty product is not skipped");
  require(batches == 1 || (a.stride > 0 && b.stride > 0 && c.stride >= c.span(m, n)), "B5",
          "a stride is 0, or the results overlap");
  const auto end_of = [&](const Operand& matrix, int64_t rows, int64_t columns) {
    const int64_t count = (product.batches - 1) * matrix.stride + matrix.span(rows, columns);
    require(machine().is_on_device(matrix.data, count * sizeof(float), device), "M3",
            "a matrix is not wholly in the device's memory");
    return matrix.data + count;
  };
  const float* c_end = end_of(c, m, n);
  const float* a_end = end_of(a, m, k);
  const float* b_end = end_of(b, k, n);
  require((a_end <= c.data || c_end <= a.data) && (b_end <= c.data || c_end <= b.data), "B3",
          "the result overlaps an input");
}

cublasStatus_t status_of(const Call& call) {
  return call.refusal() == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace
}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "a simulated error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const Call call("cublasCreate", Call::Kind::allocates);
  if (call.refusal() == cudaErrorMemoryAllocation) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
  if (call.refusal() != cudaSuccess ||
      !machine().charge(current_device(), machine().settings.handle_bytes)) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
  }
  *handle = std::make_unique<cublasContext>(cublasContext{current_device()}).release();
  ++machine().counts.objects;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const Call call("cublasDestroy", Call::Kind::frees);
  if (call.refusal() != cudaSuccess) {
    return status_of(call);
  }
  const std::unique_ptr<cublasContext> owner(handle);
  require(handle->device == current_device(), "B7",
          "a handle is destroyed with another device current");
  machine().drain_device(handle->device);
  machine().refund(handle->device, machine().settings.handle_bytes);
  --machine().counts.objects;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  const Call call("cublasSetStream");
  handle->stream = stream;
  handle->workspace = nullptr;
  return status_of(call);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  const Call call("cublasSetWorkspace");
  if (to_address(workspace) % 256 != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  require(bytes >= 16384 && machine().is_on_device(workspace, bytes, handle->device), "B9",
          "the workspace is too small, or not on the device");
  handle->workspace = workspace;
  handle->workspace_bytes = bytes;
  return status_of(call);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  const Call call("cublasSetMathMode");
  handle->tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return status_of(call);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_op,
                                         cublasOperation_t b_op, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long a_stride, const float* b, int ldb,
                                         long long b_stride, const float* beta, float* c, int ldc,
                                         long long c_stride, int batches) {
  const Call call("cublasSgemmStridedBatched");
  if (call.refusal() != cudaSuccess) {
    return status_of(call);
  }
  const Product product{m,
                        n,
                        k,
                        batches,
                        *alpha,
                        *beta,
                        {a, a_op != CUBLAS_OP_N, lda, a_stride},
                        {b, b_op != CUBLAS_OP_N, ldb, b_stride},
                        {c, false, ldc, c_stride},
                        handle->tf32};
  if (std::min({m, n, k, batches}) < 0 || lda < std::max(product.a.transposed ? k : m, 1) ||
      ldb < std::max(product.b.transposed ? n : k, 1) || ldc < std::max(m, 1)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Queue& queue = machine().queue_of(handle->stream);
  require(handle->device == current_device() && queue.device == handle->device, "B7",
          "a handle is used with another device");
  require(handle->workspace != nullptr, "B10", "no workspace was set after the stream");
  check_operands(product, handle->device);
  const auto run = [product, workspace = handle->workspace, bytes = handle->workspace_bytes] {
    constexpr size_t edge = 16384;  // Its two ends show an overlap as well as all of it would.
    std::memset(workspace, 0xFF, edge);
    std::memset(static_cast<char*>(workspace) + bytes - edge, 0xFF, edge);
    for (int64_t batch = 0; batch < product.batches; ++batch) {
      multiply(product, batch);
    }
  };
  ++machine().counts.launches;
  machine().enqueue(
      queue, {run, {to_address(a), to_address(b), to_address(c), to_address(handle->workspace)}});
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
