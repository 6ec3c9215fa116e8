#include "ops/cuda/gemm.h"

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// C = bias + residual.
__global__ void add_terms(Product product, int64_t count) {
  for (int64_t row : grid_range(count)) {
    const int64_t column = peel(row, product.columns);
    const int64_t at = row * product.c_stride + column;
    store(finish(0, {product.bias, product.residual}, column, at), product.c, at);
  }
}

template <int width>
__global__ void activate_elements(Activation activation, FloatsOut values, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    Lanes<width> lanes = load<width>(values + index * width);
    for (float& value : lanes.values) {
      value = activate(value, activation);
    }
    store(lanes, values + index * width);
  }
}

/// Those rows of those batches. It takes either all of the rows, or one batch.
Product piece_of(Product product, int64_t first_batch, int64_t batches, int64_t first_row,
                 int64_t rows) {
  const int64_t at = (first_batch * product.rows + first_row) * product.c_stride;
  product.a.data += first_batch * product.a.batch_stride +
                    first_row * (product.a.transposed ? 1 : product.a.row_stride);
  product.b.data += first_batch * product.b.batch_stride;
  product.c += at;
  product.residual = advanced(product.residual, at);
  product.batches = std::min(batches, product.batches - first_batch);
  product.rows = std::min(rows, product.rows - first_row);
  return product;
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

Blas Blas::without_tf32() const {
  Blas strict = *this;
  strict.allows_tf32_ = false;
  return strict;
}

void Blas::multiply(const Product& product) const {
  const int64_t widest = std::max({product.depth, product.columns, product.a.row_stride,
                                   product.b.row_stride, product.c_stride});
  TARE_CHECK_AS(unsupported, widest <= INT32_MAX,
                "a matrix has a side of {} elements, and cuBLAS takes at most {}", widest,
                INT32_MAX);
  // cuBLAS counts rows in 32 bits, and a piece of this many already fills any GPU.
  constexpr int64_t most_rows = int64_t{1} << 22U;
  constexpr int64_t longest_grid_axis = 65535;
  const int64_t most_batches = product.rows > most_rows ? 1 : longest_grid_axis;
  for (int64_t first_batch = 0; first_batch < product.batches; first_batch += most_batches) {
    for (int64_t first_row = 0; first_row < product.rows; first_row += most_rows) {
      multiply_piece(piece_of(product, first_batch, most_batches, first_row, most_rows));
    }
  }
}

void Blas::multiply_piece(Product product) const {
  const auto try_multiply = [&] {
    const bool is_done =
        stream_.blas().try_multiply(product, allows_tf32_, workspace_, stream_.native());
    if (is_done) {
      stream_.counts.add_launch();
    }
    return is_done;
  };
  // cuBLAS promises nothing for a bias that is less aligned, and some GPUs fault on one.
  if (product.depth > 0 && is_aligned(product.bias.address) && try_multiply()) {
    return;
  }
  const int64_t count = product.batches * product.rows * product.columns;
  launch_over(count, stream_, add_terms, product, count);
  product.bias = {};
  product.residual = product.c;
  TARE_CHECK_AS(unsupported, product.depth == 0 || try_multiply(),
                "cuBLAS has no algorithm for a product of {} x {} x {}", product.rows,
                product.depth, product.columns);
}

void apply_activation(const Activation& activation, Tensor& output, CudaStream& stream) {
  if (activation.kind != Activation::Kind::none) {
    with_lanes(output.element_count(), {floats_in(output)}, [&]<int width>() {
      const int64_t count = output.element_count() / width;
      launch_over(count, stream, activate_elements<width>, activation, floats_out(output), count);
    });
  }
}

}  // namespace tare::internal::cuda
