// A merge sort in which every item finds its own place, so that no thread waits for another.
#include "ops/cuda/sort.h"

#include <utility>

#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

/// Each pass merges this many sorted runs. More means fewer passes, and more searches in each.
constexpr int64_t ways = 8;

__device__ int64_t count_before(const SortItem* run, int64_t length, const SortItem& item) {
  int64_t low = 0;
  while (low < length) {
    const int64_t middle = (low + length) / 2;
    const SortItem other = run[middle];
    if (other.key < item.key || (other.key == item.key && other.index < item.index)) {
      low = middle + 1;
    } else {
      length = middle;
    }
  }
  return low;
}

__global__ void merge_runs(const SortItem* input, SortItem* output, int64_t count, int64_t length,
                           int64_t run) {
  for (const int64_t index : grid_range(count)) {
    int64_t row = index;
    const int64_t position = peel(row, length);
    const int64_t first = position / (ways * run) * (ways * run);
    const int64_t end = std::min(first + ways * run, length);
    const SortItem item = input[index];
    int64_t place = first;
    for (int64_t start = first; start < end; start += run) {
      const bool is_own = position >= start && position < start + run;
      place += is_own
                   ? position - start
                   : count_before(input + row * length + start, std::min(run, end - start), item);
    }
    output[row * length + place] = item;
  }
}

}  // namespace

const SortItem* sort_rows(KernelContext& context, SortItem* items, int64_t count, int64_t length) {
  auto* spare = context.scratch<SortItem>(count);
  for (int64_t run = 1; run < length; run *= ways) {
    launch_over(count, stream_of(context), merge_runs, items, spare, count, length, run);
    std::swap(items, spare);
  }
  return items;
}

}  // namespace tare::internal::cuda
