#include "ops/cpu/on_cpu.h"

#include <algorithm>
#include <utility>

namespace tare::internal {

void OnCpu::for_ranges(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (const char* message = std::exchange(fault_message_, nullptr)) {
    body(0, count);  // On one thread, since the flag is not atomic.
    TARE_CHECK(fault_flag_ == 0, "{}", message);
  } else {
    context_.threads().for_ranges(count, cost, body);
  }
}

const SortItem* OnCpu::sort(SortItem* items, int64_t count, int64_t length, int64_t wanted) {
  const auto order = [](const SortItem& item) { return std::pair(item.key, item.index); };
  for (SortItem* row = items; row < items + count; row += length) {
    SortItem* end = std::partition(row, row + length,
                                   [](const SortItem& item) { return item.key != last_key; });
    SortItem* middle = row + std::min(wanted, end - row);
    std::ranges::nth_element(row, middle, end, {}, order);
    std::ranges::sort(row, middle, {}, order);
  }
  return items;
}

}  // namespace tare::internal
