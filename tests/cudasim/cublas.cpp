// cuBLAS's "Lt" interface: handles, and the matrix product of floats in column-major order.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <new>

#include "tests/cudasim/floats.h"
#include "tests/cudasim/machine.h"

namespace cudasim {
namespace {

struct Operand {
  Floats data;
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
  Floats bias;
  /// Laid out as the result is.
  Floats addend;
};

// What the caller's opaque descriptors hold.

struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int32_t batches = 1;
  int64_t stride = 0;

  bool operator==(const Layout&) const = default;
};

struct Description {
  bool tf32;
  cublasOperation_t a_op = CUBLAS_OP_N;
  cublasOperation_t b_op = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  /// Of A, B, C and D.
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
};

/// It needs all that its search was told it could have.
struct Algorithm {
  uint64_t fingerprint;
  Preference preference;
  uint32_t bias_alignment;
};

template <typename Contents, typename Opaque>
auto& inside(Opaque* opaque) {
  static_assert(sizeof(Contents) <= sizeof(Opaque));
  using Result = std::conditional_t<std::is_const_v<Opaque>, const Contents, Contents>;
  return *std::launder(reinterpret_cast<Result*>(opaque));
}

uint32_t alignment_of(const void* pointer) {
  return 1U << std::countr_zero(to_address(pointer) | 256U);
}

/// Of all that an algorithm is chosen for, but the addresses.
uint64_t fingerprint_of(const Description& description, const std::array<Layout, 3>& layouts) {
  uint64_t hash = 0;
  const auto add = [&](auto... values) {
    ((hash = hash * 0x9E3779B97F4A7C15U + static_cast<uint64_t>(values)), ...);
  };
  add(description.tf32, description.a_op, description.b_op, description.epilogue);
  for (const Layout& layout : layouts) {
    add(layout.type, layout.rows, layout.columns, layout.leading, layout.batches, layout.stride);
  }
  return hash;
}

void check_algorithm(const Algorithm& algorithm, const std::array<const void*, 4>& matrices,
                     const void* bias, size_t workspace_bytes) {
  for (size_t index = 0; index < matrices.size(); ++index) {
    require(alignment_of(matrices[index]) >= algorithm.preference.alignments[index], "LT3",
            "a matrix is less aligned than the search was told");
  }
  require(alignment_of(bias) >= std::max(algorithm.bias_alignment, 16U), "LT6",
          "the bias is less aligned than 16 bytes, or than it was in the search");
  require(workspace_bytes >= algorithm.preference.workspace_bytes, "LT7",
          "the workspace is smaller than the search was told");
}

void check_handle(cublasLtHandle_t handle) {
  const auto found = machine().blas_handles.find(handle);
  require(found != machine().blas_handles.end() && found->second == current_device(), "LT1",
          "a handle is not alive, or not of the current device");
}

template <typename Field>
cublasStatus_t assign(Field& field, const void* value, size_t bytes) {
  if (bytes != sizeof(decltype(field))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

constexpr int64_t panel_rows = 16;
constexpr int64_t panel_columns = 6;
using Column = float __attribute__((vector_size(panel_rows * sizeof(float))));
using Tile = std::array<Column, panel_columns>;

// ThreadSanitizer cannot start with functions that are resolved at load time.
#if defined(__x86_64__) && !defined(TARE_WITH_TSAN)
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
        const float value = element(line, step);
        panels[first * product.k + step * width + line - first] =
            product.tf32 ? rounded_to_tf32(value) : value;
      }
    }
  }
  return panels;
}

void multiply(const Product& product, int64_t batch) {
  const auto& [m, n, k, batches, alpha, beta, a, b, c, tf32, bias, addend] = product;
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
        const int64_t at = batch * c.stride + (column + j) * c.leading + row;
        for (int64_t i = 0; i < std::min(panel_rows, m - row); ++i) {
          c.data.set(at + i, alpha * tile[j * panel_rows + i] +
                                 (beta != 0 ? beta * addend[at + i] : 0) +
                                 (bias.start != nullptr ? bias[row + i] : 0));
        }
      }
    }
  }
}

void check_operands(const Product& product, int device) {
  const auto& [m, n, k, batches, alpha, beta, a, b, c, tf32, bias, addend] = product;
  require(m > 0 && n > 0 && k > 0 && batches > 0, "B3", "an empty product is not skipped");
  require(batches == 1 || c.stride >= c.span(m, n), "B5", "the results overlap");
  const auto end_of = [&](const Operand& matrix, int64_t rows, int64_t columns) {
    const int64_t count = (product.batches - 1) * matrix.stride + matrix.span(rows, columns);
    require(machine().is_on_device(matrix.data.start, matrix.data.bytes(count), device), "M3",
            "a matrix is not wholly in the device's memory");
    return matrix.data.start + matrix.data.bytes(count);
  };
  const std::byte* c_end = end_of(c, m, n);
  const auto is_apart = [&](const Operand& matrix, int64_t rows, int64_t columns) {
    return end_of(matrix, rows, columns) <= product.c.data.start || c_end <= matrix.data.start;
  };
  require(is_apart(a, m, k) && is_apart(b, k, n), "B3", "the result overlaps an input");
  require(addend.start == c.data.start || is_apart({addend, false, c.leading, c.stride}, m, n),
          "B3", "the result overlaps a part of the addend");
  require(bias.start == nullptr || machine().is_on_device(bias.start, bias.bytes(m), device), "M3",
          "the bias is not wholly in the device's memory");
}

void check_types(const std::array<Layout, 3>& layouts, bool tf32, const Preference& preference) {
  const auto& [a, b, d] = layouts;
  require(a.type == b.type && (d.type == a.type || d.type == CUDA_R_32F) &&
              (!tf32 || a.type == CUDA_R_32F),
          "LT13", "the types of a product do not go together");
  require(d.type == CUDA_R_32F || preference.reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
          "LT14", "partial sums may be kept in 16 bits");
}

}  // namespace
}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "a simulated error"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const Call call("cublasLtCreate", Call::Kind::allocates);
  if (call.refusal() == cudaErrorMemoryAllocation) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
  if (call.refusal() != cudaSuccess ||
      !machine().charge(current_device(), machine().settings.handle_bytes)) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
  }
  static uintptr_t last = 0;
  *handle = static_cast<cublasLtHandle_t>(to_pointer(++last));
  machine().blas_handles.emplace(*handle, current_device());
  ++machine().counts.objects;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  const Call call("cublasLtDestroy", Call::Kind::frees);
  if (call.refusal() != cudaSuccess) {
    return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  check_handle(handle);
  machine().blas_handles.erase(handle);
  machine().drain_device(current_device());
  machine().refund(current_device(), machine().settings.handle_bytes);
  --machine().counts.objects;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t /*size*/,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
  require(type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF, "P0",
          "only matrices of floats are simulated");
  require(std::max({rows, columns, static_cast<uint64_t>(leading)}) <= INT32_MAX, "LT8",
          "a size does not fit in 32 bits");
  std::construct_at(
      reinterpret_cast<Layout*>(layout),
      Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) {
    return assign(inside<Layout>(layout).batches, value, bytes);
  }
  require(attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, "P0",
          "that attribute is not simulated");
  return assign(inside<Layout>(layout).stride, value, bytes);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t description, size_t /*size*/,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  require(scale == CUDA_R_32F && (tf32 || compute == CUBLAS_COMPUTE_32F), "LT13",
          "a product does not sum in float32");
  std::construct_at(reinterpret_cast<Description*>(description), Description{tf32});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  auto& contents = inside<Description>(description);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return assign(contents.a_op, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return assign(contents.b_op, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return assign(contents.epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return assign(contents.bias, value, bytes);
    default:
      violation("P0", "that attribute is not simulated");
  }
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference,
                                                     size_t /*size*/) {
  std::construct_at(reinterpret_cast<Preference*>(preference));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  auto& contents = inside<Preference>(preference);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return assign(contents.workspace_bytes, value, bytes);
  }
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
    return assign(contents.reductions, value, bytes);
  }
  const size_t matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  require(matrix < contents.alignments.size(), "P0", "that attribute is not simulated");
  return assign(contents.alignments[matrix], value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a_layout,
    cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t /*c_layout*/,
    cublasLtMatrixLayout_t d_layout, cublasLtMatmulPreference_t preference, int /*wanted*/,
    cublasLtMatmulHeuristicResult_t* results, int* found) {
  const Call call("cublasLtMatmulAlgoGetHeuristic");
  if (call.refusal() != cudaSuccess) {
    return CUBLAS_STATUS_INTERNAL_ERROR;
  }
  check_handle(handle);
  ++machine().counts.searches;
  const auto& contents = inside<Description>(description);
  *found = contents.bias != nullptr && !machine().settings.has_bias_epilogue ? 0 : 1;
  *results = {.workspaceSize = inside<Preference>(preference).workspace_bytes};
  std::construct_at(
      reinterpret_cast<Algorithm*>(&results->algo),
      Algorithm{fingerprint_of(contents, {inside<Layout>(a_layout), inside<Layout>(b_layout),
                                          inside<Layout>(d_layout)}),
                inside<Preference>(preference), alignment_of(contents.bias)});
  return *found > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t bytes,
                              cudaStream_t stream) {
  const Call call("cublasLtMatmul");
  if (call.refusal() != cudaSuccess) {
    return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  const auto [tf32, a_op, b_op, epilogue, bias] = inside<Description>(description);
  const auto left = inside<Layout>(a_layout);
  const auto right = inside<Layout>(b_layout);
  const auto result = inside<Layout>(d_layout);
  require(inside<Layout>(c_layout) == result &&
              epilogue == (bias != nullptr ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT),
          "P0", "that epilogue or layout of the addend is not simulated");
  const auto operand = [](const void* data, cublasOperation_t op, const Layout& layout) {
    return Operand{{data, layout.type}, op != CUBLAS_OP_N, layout.leading, layout.stride};
  };
  const Product product{result.rows,
                        result.columns,
                        a_op == CUBLAS_OP_N ? left.columns : left.rows,
                        result.batches,
                        *static_cast<const float*>(alpha),
                        *static_cast<const float*>(beta),
                        operand(a, a_op, left),
                        operand(b, b_op, right),
                        operand(d, CUBLAS_OP_N, result),
                        tf32,
                        {bias, result.type},
                        {c, result.type}};
  const auto is_valid = [&](const Layout& layout, bool transposed, int64_t rows, int64_t columns) {
    return layout.rows == (transposed ? columns : rows) &&
           layout.columns == (transposed ? rows : columns) && layout.leading >= layout.rows &&
           layout.batches == product.batches;
  };
  if (!is_valid(left, product.a.transposed, product.m, product.k) ||
      !is_valid(right, product.b.transposed, product.k, product.n) ||
      !is_valid(result, false, product.m, product.n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  require(algorithm != nullptr &&
              inside<Algorithm>(algorithm).fingerprint ==
                  fingerprint_of(inside<Description>(description), {left, right, result}),
          "LT2", "the algorithm is not from a search for this product");
  check_types({left, right, result}, tf32, inside<Algorithm>(algorithm).preference);
  check_algorithm(inside<Algorithm>(algorithm), {a, b, c, d}, bias, bytes);
  check_handle(handle);
  Queue& queue = machine().queue_of(stream);
  require(queue.device == current_device(), "S7", "the stream is another device's");
  constexpr size_t edge = 16384;  // Its two ends show an overlap as well as all of it would.
  require(bytes >= edge && to_address(workspace) % 256 == 0 &&
              machine().is_on_device(workspace, bytes, queue.device),
          "B9", "the workspace is too small, misaligned, or not on the device");
  check_operands(product, queue.device);
  const auto run = [product, workspace, bytes] {
    std::memset(workspace, 0xFF, edge);
    std::memset(static_cast<char*>(workspace) + bytes - edge, 0xFF, edge);
    for (int64_t batch = 0; batch < product.batches; ++batch) {
      multiply(product, batch);
    }
  };
  ++machine().counts.launches;
  Work work{run,
            {to_address(a), to_address(b), to_address(c), to_address(d), to_address(bias),
             to_address(workspace)}};
  return machine().enqueue(queue, std::move(work)) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                  : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
