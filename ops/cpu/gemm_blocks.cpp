#include "ops/cpu/gemm_blocks.h"

#include <algorithm>

#include "ops/cpu/denormals.h"

namespace tare::internal {
namespace {

/// Enough rows to pay for streaming B past them, and few enough for A's part to stay in L2.
constexpr int64_t usual_rows = 96;
/// Up to here, a wide product is cut by columns alone, so that each weight is read only once.
constexpr int64_t most_uncut_rows = 256;

}  // namespace

GemmBlocks::GemmBlocks(int64_t rows, int64_t depth, int64_t columns, int64_t tasks)
    : rows_(rows), columns_(columns) {
  const double cost = static_cast<double>(rows * columns) * static_cast<double>(depth);
  tasks = static_cast<int64_t>(std::clamp(cost / least_task_cost, 1.0, static_cast<double>(tasks)));
  const int64_t panels = ceil_divide(columns, tile_.columns);
  const int64_t tiles = ceil_divide(rows, tile_.rows);
  if (rows <= most_uncut_rows && rows < columns) {
    column_blocks_ = std::min(panels, tasks);
    row_blocks_ = std::min(tiles, column_blocks_ >= 4 ? 1 : ceil_divide(tasks, column_blocks_));
  } else {
    row_blocks_ = std::min(tiles, round_up(ceil_divide(rows, usual_rows), tasks));
  }
}

int64_t GemmBlocks::most_rows() const {
  return ceil_divide(ceil_divide(rows_, tile_.rows), row_blocks_) * tile_.rows;
}

GemmBlocks::Block GemmBlocks::operator[](int64_t index) const {
  const auto edge = [](int64_t part, int64_t parts, int64_t length, int64_t unit) {
    return std::min(length, ceil_divide(length, unit) * part / parts * unit);
  };
  const int64_t down = index % row_blocks_;
  const int64_t across = index / row_blocks_;
  const int64_t row = edge(down, row_blocks_, rows_, tile_.rows);
  const int64_t column = edge(across, column_blocks_, columns_, tile_.columns);
  return {row, edge(down + 1, row_blocks_, rows_, tile_.rows) - row, column,
          edge(across + 1, column_blocks_, columns_, tile_.columns) - column};
}

Gemm block_of(Gemm gemm, const GemmBlocks::Block& block) {
  const auto advance = [](auto*& pointer, int64_t elements) {
    pointer = pointer != nullptr ? pointer + elements : nullptr;
  };
  advance(gemm.a, block.row * gemm.a_stride);
  advance(gemm.b, block.column * gemm.depth);
  advance(gemm.c, block.row * gemm.c_stride + block.column);
  advance(gemm.epilogue.residual, block.row * gemm.c_stride + block.column);
  advance(gemm.epilogue.bias, block.column);
  if (block.column + block.columns < gemm.columns) {
    gemm.next_b = gemm.b + block.columns * gemm.depth;
  }
  gemm.rows = block.rows;
  gemm.columns = block.columns;
  return gemm;
}

void multiply_and_chain(const Gemm& gemm) {
  {
    const FlushDenormals flush;
    multiply(gemm);
  }
  gemm.epilogue.apply_chain(gemm.c, gemm.columns, gemm.rows, gemm.c_stride);
}

void multiply(const Gemm& gemm, const GemmBlocks& blocks, ThreadPool& threads) {
  if (blocks.count() == 1) {  // Finding a block's edges takes longer than a tiny product.
    multiply_and_chain(gemm);
    return;
  }
  threads.for_each(blocks.count(), [&](int64_t index, int /*worker*/) {
    multiply_and_chain(block_of(gemm, blocks[index]));
  });
}

}  // namespace tare::internal
