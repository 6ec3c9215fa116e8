#include "ops/cuda/compact.h"

namespace tare::internal::cuda {
namespace {

/// One block is enough: there is a count for every 2,048 items.
__global__ void scan_counts(int64_t* counts, int64_t tiles, int64_t* sum) {
  int64_t total = 0;
  for (int64_t first = 0; first < tiles; first += block_threads) {
    const int64_t tile = first + threadIdx.x;
    const Scan scan = scan_block(tile < tiles ? counts[tile] : 0);
    if (tile < tiles) {
      counts[tile] = total + scan.before;
    }
    total += scan.total;
  }
  if (threadIdx.x == 0) {
    *sum = total;
  }
}

}  // namespace

void scan_tile_counts(KernelContext& context, int64_t* counts, int64_t tiles, int64_t* total) {
  launch({1, collective_bytes}, stream_of(context), scan_counts, counts, tiles, total);
}

}  // namespace tare::internal::cuda
