#include "core/memory/pool.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

/// A huge page, and the usual unit of device memory.
constexpr uint64_t growth_step = 2 * mebibyte;
constexpr uint64_t device_alignment = 256;
constexpr uint64_t largest_request = uint64_t{1} << 62U;

void* to_pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Pool::Pool(const std::shared_ptr<Allocator>& upstream)
    : Adaptor(upstream), page_bytes_(upstream->traits().page_bytes) {}

Pool::~Pool() { release_free_memory(); }

uint64_t Pool::block_bytes(const AllocationRequest& request) {
  return round_up(request.bytes, std::clamp(request.alignment, quantum, device_alignment));
}

void* Pool::allocate(const AllocationRequest& request) {
  if (request.bytes > largest_request) {
    return nullptr;
  }
  const uint64_t bytes = block_bytes(request);
  const std::scoped_lock lock(mutex_);
  if (bytes / quantum < quick_sizes) {
    std::vector<uintptr_t>& blocks = quick_[bytes / quantum];
    if (!blocks.empty() && (blocks.back() & (request.alignment - 1)) == 0) {
      const uintptr_t block = blocks.back();
      blocks.pop_back();
      return to_pointer(block);
    }
  }
  const auto take = [&] { return free_.take(bytes, request.alignment, request.stream); };
  auto block = take();
  if (!block) {
    drain_quick_lists();
    block = take();
  }
  if (!block) {
    try {
      grow(request, round_up(growth_step, std::max(page_bytes_, quantum)));
    } catch (const OutOfMemory&) {
      release_free_memory();
      grow(request, std::max(page_bytes_, quantum));
    }
    block = take();
  }
  return to_pointer(block.value_or(0));
}

void Pool::grow(const AllocationRequest& request, uint64_t step) {
  const uint64_t bytes = block_bytes(request);
  AllocationRequest more = request;
  more.stream = nullptr;
  more.alignment = std::max({request.alignment, page_bytes_, quantum});
  device_ = request.device;

  if (page_bytes_ != 0 && heap_end_ != 0) {
    const uintptr_t start =
        round_up(heap_end_ - free_.bytes_before(heap_end_, request.stream), request.alignment);
    more.bytes = round_up(start + bytes - heap_end_, step);
    if (Adaptor::extend(to_pointer(heap_end_), more)) {
      free_.add({heap_end_, more.bytes});
      heap_end_ += more.bytes;
      return;
    }
  }
  more.bytes = round_up(bytes, step);
  const auto start = reinterpret_cast<uintptr_t>(Adaptor::allocate(more));
  if (start == 0) {
    throw OutOfMemory("the pool cannot grow by " + format_bytes(more.bytes), more.bytes, 0, 0);
  }
  if (page_bytes_ != 0) {
    heap_end_ = start + more.bytes;
  } else {
    chunks_.emplace(start, more);
    free_.add_fence(start);
  }
  free_.add({start, more.bytes});
}

void Pool::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  const auto start = reinterpret_cast<uintptr_t>(pointer);
  const uint64_t bytes = block_bytes(request);
  const std::scoped_lock lock(mutex_);
  if (bytes / quantum < quick_sizes && request.stream == nullptr) {
    quick_[bytes / quantum].push_back(start);
  } else {
    free_.add({start, bytes, request.stream});
  }
}

bool Pool::extend(void* /*end*/, const AllocationRequest& /*request*/) { return false; }

AllocatorTraits Pool::traits() const { return {.page_locked = Adaptor::traits().page_locked}; }

void Pool::trim() {
  const std::scoped_lock lock(mutex_);
  release_free_memory();
  Adaptor::trim();
}

void Pool::drain_quick_lists() {
  for (size_t size = 0; size < quick_sizes; ++size) {
    for (const uintptr_t start : quick_[size]) {
      free_.add({start, size * quantum});
    }
    quick_[size].clear();
  }
}

void Pool::release_free_memory() {
  drain_quick_lists();
  for (const FreeRanges::Range& range : free_.list()) {
    if (page_bytes_ != 0) {
      const uintptr_t start = round_up(range.start, page_bytes_);
      const uintptr_t end = range.end() / page_bytes_ * page_bytes_;
      if (start < end) {
        free_.remove(start, end - start);
        Adaptor::deallocate(to_pointer(start), {end - start, page_bytes_, device_});
        heap_end_ = end == heap_end_ ? start : heap_end_;
      }
    } else if (const auto chunk = chunks_.find(range.start);
               chunk != chunks_.end() && chunk->second.bytes == range.bytes) {
      free_.remove(range.start, range.bytes);
      free_.remove_fence(range.start);
      Adaptor::deallocate(to_pointer(range.start), chunk->second);
      chunks_.erase(chunk);
    }
  }
}

}  // namespace tare::internal
