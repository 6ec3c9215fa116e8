// Numbers the items that pass a test, in their order: for NonZero and NonMaxSuppression.
#pragma once

#include "ops/cuda/collective.h"
#include "ops/cuda/kernel.h"

namespace tare::internal::cuda {

/// Each thread takes a few neighbouring items, and each block a tile of them.
inline constexpr int64_t items_per_thread = 8;
inline constexpr int64_t tile_items = items_per_thread * block_threads;

inline uint64_t compaction_scratch_bytes(int64_t count) {
  return scratch_for<int64_t>(ceil_divide(count, tile_items)) + scratch_for<int64_t>(1);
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

/// Turns `tiles` counts into the sums before each, and stores the sum of all in `total`.
void scan_tile_counts(KernelContext& context, int64_t* counts, int64_t tiles, int64_t* total);

/// Gives the number of the items that pass before each tile.
template <typename Emit, typename Test>
const int64_t* number_tiles(KernelContext& context, int64_t count, const Test& passes,
                            int64_t* total) {
  const int64_t tiles = ceil_divide(count, tile_items);
  auto* counts = context.scratch<int64_t>(tiles);
  launch({tiles, collective_bytes}, stream_of(context), compact_tiles<Test, Emit>, count, tiles,
         passes, Emit{}, nullptr, counts);
  scan_tile_counts(context, counts, tiles, total);
  return counts;
}

template <typename Test, typename Emit>
void emit_tiles(KernelContext& context, int64_t count, const Test& passes, const Emit& emit,
                const int64_t* starts) {
  const int64_t tiles = ceil_divide(count, tile_items);
  launch({tiles, collective_bytes}, stream_of(context), compact_tiles<Test, Emit>, count, tiles,
         passes, emit, starts, nullptr);
}

/// Calls `emit(item, number)` for each item that passes, and stores their `total` on the device.
template <typename Test, typename Emit>
void compact_into(KernelContext& context, int64_t count, const Test& passes, const Emit& emit,
                  int64_t* total) {
  emit_tiles(context, count, passes, emit, number_tiles<Emit>(context, count, passes, total));
}

/// Waits for the total. `make_emit(total)` allocates the output, and gives the function that fills
/// it.
template <typename Test, typename MakeEmit>
void compact(KernelContext& context, int64_t count, const Test& passes, const MakeEmit& make_emit) {
  using Emit = decltype(make_emit(0));
  if (count == 0) {
    make_emit(0);
    return;
  }
  Tensor counted(DataType::int64, {}, context.scratch<int64_t>(1), {}, context.input(0).device());
  const int64_t* starts = number_tiles<Emit>(context, count, passes, elements<int64_t>(counted));
  const auto total = scalar_as<int64_t>(queue_of(context).download(counted));
  emit_tiles(context, total > 0 ? count : 0, passes, make_emit(total), starts);
}

}  // namespace tare::internal::cuda
