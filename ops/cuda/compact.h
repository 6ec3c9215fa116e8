// Numbers the items that pass a test, in their order: for NonZero and NonMaxSuppression.
#pragma once

#include "ops/cuda/collective.h"
#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {

/// Each thread takes a few neighbouring items, and each block a tile of them.
inline constexpr int64_t items_per_thread = 8;
inline constexpr int64_t tile_items = items_per_thread * block_threads;

inline uint64_t compaction_scratch_bytes(int64_t count) {
  return scratch_for<int64_t>(ceil_divide(count, tile_items) + 1);
}

/// With no `starts`, stores each tile's count. With them, calls `emit(item, number)`.
template <typename Test, typename Emit>
__global__ void compact_tiles(int64_t count, int64_t tiles, Test passes,
                              const __grid_constant__ Emit emit, const int64_t* starts,
                              int64_t* counts) {
  for (const int64_t tile : block_items(tiles)) {
    const int64_t first = tile * tile_items + threadIdx.x * items_per_thread;
    const int64_t end = std::min(first + items_per_thread, count);
    int64_t own = 0;
    for (int64_t item = first; item < end; ++item) {
      own += passes(item) ? 1 : 0;
    }
    const Scan scan = scan_block(own);
    if (starts == nullptr && threadIdx.x == 0) {
      counts[tile] = scan.total;
    }
    for (int64_t item = first, number = scan.before; starts != nullptr && item < end; ++item) {
      if (passes(item)) {
        emit(item, starts[tile] + number++);
      }
    }
  }
}

/// Turns `tiles` counts into the sums before each, stores the total after them, and waits for it.
int64_t scan_tile_counts(KernelContext& context, int64_t* counts, int64_t tiles);

/// `make_emit(total)` allocates the output, and gives the function that fills it.
template <typename Test, typename MakeEmit>
void compact(KernelContext& context, int64_t count, const Test& passes, const MakeEmit& make_emit) {
  using Emit = decltype(make_emit(0));
  const int64_t tiles = ceil_divide(count, tile_items);
  auto* counts = context.scratch<int64_t>(tiles + 1);
  const Grid grid{tiles, collective_bytes};
  launch(grid, stream_of(context), compact_tiles<Test, Emit>, count, tiles, passes, Emit{}, nullptr,
         counts);
  const int64_t total = count > 0 ? scan_tile_counts(context, counts, tiles) : 0;
  const Emit emit = make_emit(total);
  if (total > 0) {
    launch(grid, stream_of(context), compact_tiles<Test, Emit>, count, tiles, passes, emit, counts,
           nullptr);
  }
}

}  // namespace tare::internal::cuda
