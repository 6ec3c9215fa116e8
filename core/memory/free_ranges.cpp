#include "core/memory/free_ranges.h"

#include "core/base/arithmetic.h"

namespace tare::internal {
namespace {

bool usable_by(const FreeRanges::Range& range, const void* stream) {
  return range.stream == nullptr || range.stream == stream;
}

}  // namespace

void FreeRanges::add(Range range) {
  const auto absorb = [&](Position neighbour) {
    const Range other = neighbour->second;
    if (usable_by(other, range.stream)) {
      range = {std::min(range.start, other.start), range.bytes + other.bytes, range.stream};
      erase(neighbour);
    }
  };
  if (const auto next = by_address_.find(range.end()); next != by_address_.end()) {
    absorb(next);
  }
  const auto after = by_address_.lower_bound(range.start);
  if (after != by_address_.begin() && std::prev(after)->second.end() == range.start) {
    absorb(std::prev(after));
  }
  insert(range);
}

std::optional<uintptr_t> FreeRanges::take(uint64_t bytes, uint64_t alignment, void* stream) {
  for (auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end(); ++fit) {
    const Range& range = by_address_.at(fit->second);
    const uintptr_t start = round_up(range.start, alignment);
    if (usable_by(range, stream) && start + bytes <= range.end()) {
      remove(start, bytes);
      return start;
    }
  }
  return std::nullopt;
}

void FreeRanges::remove(uintptr_t start, uint64_t bytes) {
  const auto position = std::prev(by_address_.upper_bound(start));
  const Range whole = position->second;
  erase(position);
  insert({whole.start, start - whole.start, whole.stream});
  insert({start + bytes, whole.end() - start - bytes, whole.stream});
}

void FreeRanges::settle(const void* stream) {
  for_each([&](const Range& range) {
    if (range.stream != nullptr && (stream == nullptr || range.stream == stream)) {
      remove(range.start, range.bytes);
      add({range.start, range.bytes});
    }
  });
}

bool FreeRanges::contains(uintptr_t start, uint64_t bytes) const {
  const auto next = by_address_.upper_bound(start);
  return next != by_address_.begin() && std::prev(next)->second.end() >= start + bytes;
}

uint64_t FreeRanges::bytes_before(uintptr_t end, void* stream) const {
  const auto next = by_address_.lower_bound(end);
  if (next == by_address_.begin()) {
    return 0;
  }
  const Range& range = std::prev(next)->second;
  return range.end() == end && usable_by(range, stream) ? range.bytes : 0;
}

void FreeRanges::for_each(FunctionRef<void(const Range&)> visit) const {
  for (auto next = by_address_.begin(); next != by_address_.end();) {
    const Range range = next->second;
    visit(range);
    next = by_address_.lower_bound(range.end());
  }
}

void FreeRanges::insert(const Range& range) {
  if (range.bytes > 0) {
    by_address_.emplace(range.start, range);
    by_size_.emplace(range.bytes, range.start);
  }
}

void FreeRanges::erase(Position position) {
  by_size_.erase({position->second.bytes, position->first});
  by_address_.erase(position);
}

}  // namespace tare::internal
