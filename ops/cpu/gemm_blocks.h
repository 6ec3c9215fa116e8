// Cuts a matrix product into blocks that fit the cache and keep every thread busy.
#pragma once

#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {

/// Multiplications that are worth handing to another thread.
inline constexpr double least_task_cost = 1 << 17;

class GemmBlocks {
 public:
  struct Block {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
  };

  /// Neither `rows` nor `columns` is 0. There will be `tasks` blocks or more, if the size allows.
  GemmBlocks(int64_t rows, int64_t depth, int64_t columns, int64_t tasks);
  /// With a few blocks for each thread, so that one that falls behind can be helped.
  GemmBlocks(int64_t rows, int64_t depth, int64_t columns, const ThreadPool& threads)
      : GemmBlocks(rows, depth, columns, threads.size() > 1 ? 2 * threads.size() : 1) {}

  int64_t count() const { return row_blocks_ * column_blocks_; }
  int64_t most_rows() const;
  Block operator[](int64_t index) const;

 private:
  GemmTile tile_ = gemm_tile();
  int64_t rows_;
  int64_t columns_;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
};

/// The part of a product that gives one block of its result. A null A stays null.
Gemm block_of(Gemm gemm, const GemmBlocks::Block& block);

/// Computes a product on the calling thread, with denormals flushed, and applies its chain.
void multiply_and_chain(const Gemm& gemm);

/// The same on all threads. `blocks` were cut for its sizes.
void multiply(const Gemm& gemm, const GemmBlocks& blocks, ThreadPool& threads);

}  // namespace tare::internal
