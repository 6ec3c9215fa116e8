#include "ops/cpu/on_cpu.h"

#include <algorithm>
#include <utility>

namespace tare::internal {
namespace {

constexpr auto sort_order = [](const SortItem& item) { return std::pair(item.key, item.index); };

}  // namespace

void OnCpu::for_ranges(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (const char* message = std::exchange(fault_message_, nullptr)) {
    body(0, count);  // On one thread, since the flag is not atomic.
    TARE_CHECK(fault_flag_ == 0, "{}", message);
  } else {
    context_.threads().for_ranges(count, cost, body);
  }
}

const SortItem* OnCpu::sort(SortItem* items, int64_t count, int64_t length, int64_t wanted) {
  for (SortItem* row = items; row < items + count; row += length) {
    SortItem* end = std::partition(row, row + length,
                                   [](const SortItem& item) { return item.key != last_key; });
    SortItem* middle = row + std::min(wanted, end - row);
    std::ranges::nth_element(row, middle, end, {}, sort_order);
    std::ranges::sort(row, middle, {}, sort_order);
  }
  return items;
}

const SortItem* OnCpu::sort_parts(SortItem* items, int64_t count, std::span<const int64_t> starts,
                                  int64_t wanted) {
  for (SortItem* row = items; row < items + count; row += starts.back()) {
    for (size_t part = 0; part + 1 < starts.size(); ++part) {
      const std::span own(row + starts[part], row + starts[part + 1]);
      std::ranges::partial_sort(own, own.begin() + std::min(wanted, std::ssize(own)), {},
                                sort_order);
    }
  }
  return items;
}

}  // namespace tare::internal
