#include "tests/heap/counted_heap.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace tare::internal::counted_heap {
namespace {

struct State {
  std::atomic<int64_t> live_blocks = 0;
  /// Negative for never.
  std::atomic<int64_t> calls_before_failure = -1;
};

State& state() {
  static constinit State heap;
  return heap;
}

}  // namespace

int64_t live_blocks() { return state().live_blocks; }

void fail_after(int64_t skipped) { state().calls_before_failure = skipped; }

bool stop_failing() { return state().calls_before_failure.exchange(-1) < 0; }

}  // namespace tare::internal::counted_heap

// Out of line, or GCC takes malloc and free for the wrong partners of new and delete.
[[gnu::noinline]] void* operator new(size_t bytes) {
  auto& heap = tare::internal::counted_heap::state();
  void* block = heap.calls_before_failure-- == 0 ? nullptr : std::malloc(bytes);
  if (block == nullptr) {
    throw std::bad_alloc();
  }
  ++heap.live_blocks;
  return block;
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  try {
    return operator new(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  tare::internal::counted_heap::state().live_blocks -= block != nullptr ? 1 : 0;
  std::free(block);
}

void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }
