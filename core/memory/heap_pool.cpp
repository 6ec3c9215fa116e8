#include "core/memory/heap_pool.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

/// A huge page, and the usual unit of device memory.
constexpr uint64_t growth_step = 2 * mebibyte;
constexpr uint64_t device_alignment = 256;
constexpr size_t ranges_for_one_call = 8;

void* to_pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

HeapPool::HeapPool(std::shared_ptr<Allocator> upstream, PoolOptions options)
    : Pool(std::move(upstream), std::move(options)),
      page_bytes_(Adaptor::upstream()->traits().page_bytes) {
  fill_reservation();
}

HeapPool::~HeapPool() {
  release_free_memory();
  if (page_bytes_ == 0 && held_bytes() > 0) {
    give_to_upstream(to_pointer(heap_end_ - held_bytes()), reservation(held_bytes()));
  }
}

uint64_t HeapPool::block_bytes(const AllocationRequest& request) {
  return round_up(request.bytes, std::clamp(request.alignment, quantum, device_alignment));
}

void* HeapPool::reuse(const AllocationRequest& request) {
  const uint64_t bytes = block_bytes(request);
  if (bytes / quantum < quick_sizes) {
    std::vector<uintptr_t>& blocks = quick_[bytes / quantum];
    if (!blocks.empty() && (blocks.back() & (request.alignment - 1)) == 0) {
      const uintptr_t block = blocks.back();
      blocks.pop_back();
      return to_pointer(block);
    }
  }
  make_room();
  if (void* block = take_free(request)) {
    return block;
  }
  drain_quick_lists();
  return take_free(request);
}

void* HeapPool::take_free(const AllocationRequest& request) {
  const std::optional<uintptr_t> block =
      free_.take(block_bytes(request), request.alignment, request.stream);
  blocks_out_ += block ? 1 : 0;
  return to_pointer(block.value_or(0));
}

void HeapPool::make_room() { free_.make_room(blocks_out_ + ranges_for_one_call); }

void* HeapPool::grow(const AllocationRequest& request, uint64_t room, Growth growth) {
  if (page_bytes_ == 0) {
    return nullptr;
  }
  make_room();
  if (void* block = take_free(request)) {
    return block;  // The reservation has been taken anew since the last look.
  }
  try {
    add_pages(request, room, growth);
  } catch (const OutOfMemory&) {
    fill_reservation();
    throw;
  }
  fill_reservation();
  return take_free(request);
}

void HeapPool::add_pages(const AllocationRequest& request, uint64_t room, Growth growth) {
  const auto pages_for = [&](uint64_t bytes) {
    const uint64_t least = round_up(bytes, std::max(page_bytes_, quantum));
    const uint64_t ahead = round_up(least, round_up(growth_step, page_bytes_));
    return AllocationRequest{growth == Growth::ahead && ahead <= room ? ahead : least,
                             std::max({request.alignment, page_bytes_, quantum}), request.device,
                             nullptr, request.purpose};
  };
  if (heap_end_ != 0) {
    const uintptr_t start =
        round_up(heap_end_ - free_.bytes_before(heap_end_, request.stream), request.alignment);
    const AllocationRequest more = pages_for(start + block_bytes(request) - heap_end_);
    if (more.bytes <= room && extend_upstream(to_pointer(heap_end_), more)) {
      free_.add({heap_end_, more.bytes, request.stream});
      heap_end_ += more.bytes;
      return;
    }
  }
  if (const AllocationRequest more = pages_for(block_bytes(request)); more.bytes <= room) {
    add_apart(more);
  }
}

void HeapPool::add_apart(const AllocationRequest& pages) {
  const auto start = reinterpret_cast<uintptr_t>(take_from_upstream(pages));
  free_.add({start, pages.bytes});
  heap_end_ = start + pages.bytes;
}

AllocationRequest HeapPool::reservation(uint64_t bytes) const {
  const uint64_t unit = std::max(page_bytes_, device_alignment);
  return {bytes / unit * unit, unit, options().device};
}

void HeapPool::fill_reservation() {
  const uint64_t reserved = options().reserved_bytes;
  const AllocationRequest missing = reservation(reserved - std::min(held_bytes(), reserved));
  if (missing.bytes > 0) {
    make_room();
    add_apart(missing);
  }
}

void HeapPool::take_back(void* pointer, const AllocationRequest& request) noexcept {
  const auto start = reinterpret_cast<uintptr_t>(pointer);
  const uint64_t bytes = block_bytes(request);
  if (bytes / quantum < quick_sizes && request.stream == nullptr) {
    try {
      quick_[bytes / quantum].push_back(start);
      return;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is room below.
    }
  }
  free_.add({start, bytes, request.stream});
  --blocks_out_;
}

void HeapPool::drain_quick_lists() {
  for (size_t size = 0; size < quick_sizes; ++size) {
    for (const uintptr_t start : quick_[size]) {
      free_.add({start, size * quantum});
    }
    blocks_out_ -= quick_[size].size();
    quick_[size].clear();
  }
}

void HeapPool::release_settled() {
  if (page_bytes_ == 0) {
    return;
  }
  drain_quick_lists();
  free_.for_each([&](const FreeRanges::Range& range) {
    const uintptr_t start = round_up(range.start, page_bytes_);
    const uintptr_t end = range.end() / page_bytes_ * page_bytes_;
    if (start < end) {
      if (end - start < range.bytes) {
        make_room();
      }
      free_.remove(start, end - start);
      give_to_upstream(to_pointer(start), {end - start, page_bytes_, options().device});
      heap_end_ = end == heap_end_ ? start : heap_end_;
    }
  });
  free_.give_up_room_past(blocks_out_ + ranges_for_one_call);
}

// A plan cannot know where in their pages its blocks will end, so a little of that is let pass.
uint64_t HeapPool::slack_bytes() const {
  const uint64_t allowance = mebibyte + 2 * page_bytes_ + used_bytes() / 64;
  const uint64_t gaps = held_bytes() - used_bytes();
  return options().reserved_bytes == 0 && gaps > allowance ? gaps : 0;
}

}  // namespace tare::internal
