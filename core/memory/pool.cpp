#include "core/memory/pool.h"

#include <algorithm>
#include <exception>

#include "core/base/arithmetic.h"
#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

/// A huge page, and the usual unit of device memory.
constexpr uint64_t growth_step = 2 * mebibyte;
constexpr uint64_t device_alignment = 256;
constexpr size_t ranges_for_one_call = 8;
constexpr uint64_t largest_request = uint64_t{1} << 62U;

void* to_pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Pool::Pool(const std::shared_ptr<Allocator>& upstream, PoolOptions options)
    : Adaptor(upstream), options_(std::move(options)), page_bytes_(upstream->traits().page_bytes) {
  fill_reservation();
}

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
  make_room();
  const std::optional<uintptr_t> block = take_or_grow(request);
  blocks_out_ += block ? 1 : 0;
  return to_pointer(block.value_or(0));
}

void Pool::make_room() { free_.make_room(blocks_out_ + ranges_for_one_call); }

// Tries ever more costly ways to find room.
std::optional<uintptr_t> Pool::take_or_grow(const AllocationRequest& request) {
  const uint64_t bytes = block_bytes(request);
  const auto take = [&] { return free_.take(bytes, request.alignment, request.stream); };
  if (const auto block = take()) {
    return block;
  }
  drain_quick_lists();
  if (const auto block = take()) {
    return block;
  }
  const uint64_t least_step = std::max(page_bytes_, quantum);
  if (!options_.ceiling || held_bytes_ + bytes + growth_step <= options_.ceiling()) {
    try {
      grow(request, round_up(growth_step, least_step));
      return take();
    } catch (const OutOfMemory&) {
      wait_and_settle();
    }
  }
  if (const auto block = take()) {
    return block;
  }
  release_free_memory();
  std::exception_ptr refusal;
  try {
    grow(request, least_step);
  } catch (const OutOfMemory&) {
    refusal = std::current_exception();
  }
  fill_reservation();
  if (refusal) {
    std::rethrow_exception(refusal);
  }
  return take();
}

void Pool::fill_reservation() {
  if (held_bytes_ + device_alignment <= options_.reserved_bytes) {
    const uint64_t missing =
        (options_.reserved_bytes - held_bytes_) / device_alignment * device_alignment;
    heap_end_ = 0;  // So that the whole amount is new, and no free end of the heap counts.
    grow({missing, device_alignment, options_.device}, std::max(page_bytes_, quantum));
  }
}

void Pool::grow(const AllocationRequest& request, uint64_t step) {
  const uint64_t bytes = block_bytes(request);
  AllocationRequest more = request;
  more.stream = nullptr;
  more.alignment = std::max({request.alignment, page_bytes_, quantum});
  make_room();

  if (page_bytes_ != 0 && heap_end_ != 0) {
    const uintptr_t start =
        round_up(heap_end_ - free_.bytes_before(heap_end_, request.stream), request.alignment);
    more.bytes = round_up(start + bytes - heap_end_, step);
    if (Adaptor::extend(to_pointer(heap_end_), more)) {
      free_.add({heap_end_, more.bytes, request.stream});
      heap_end_ += more.bytes;
      held_bytes_ += more.bytes;
      return;
    }
  }
  more.bytes = round_up(
      bytes, bytes > options_.chunk_bytes / 2 ? std::max(step, options_.chunk_bytes) : step);
  decltype(chunks_)::node_type chunk;
  if (page_bytes_ == 0) {
    chunk = decltype(chunks_){{0, more}}.extract(0);  // Made first, since that may fail.
  }
  const auto start = reinterpret_cast<uintptr_t>(Adaptor::allocate(more));
  if (start == 0) {
    throw OutOfMemory("the pool cannot grow by " + format_bytes(more.bytes), more.bytes, 0, 0);
  }
  if (page_bytes_ != 0) {
    heap_end_ = start + more.bytes;
  } else {
    chunk.key() = start;
    chunks_.insert(std::move(chunk));
    free_.add_fence(start);
  }
  free_.add({start, more.bytes});
  held_bytes_ += more.bytes;
}

void Pool::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  const auto start = reinterpret_cast<uintptr_t>(pointer);
  const uint64_t bytes = block_bytes(request);
  const std::scoped_lock lock(mutex_);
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

bool Pool::extend(void* /*end*/, const AllocationRequest& /*request*/) { return false; }

AllocatorTraits Pool::traits() const {
  AllocatorTraits traits = Adaptor::traits();
  traits.per_tensor = false;
  traits.page_bytes = 0;
  return traits;
}

void Pool::trim() {
  if (options_.reserved_bytes == 0) {
    give_back_everything();
  }
}

void Pool::give_back_everything() {
  const std::scoped_lock lock(mutex_);
  release_free_memory();
  free_.give_up_room_past(blocks_out_ + ranges_for_one_call);
  Adaptor::trim();
}

void Pool::settle(void* stream) {
  const std::scoped_lock lock(mutex_);
  free_.settle(stream);
}

void Pool::wait_and_settle() {
  if (options_.wait_for_streams && held_bytes_ > 0) {
    options_.wait_for_streams();
    free_.settle(nullptr);
  }
}

void Pool::drain_quick_lists() {
  for (size_t size = 0; size < quick_sizes; ++size) {
    for (const uintptr_t start : quick_[size]) {
      free_.add({start, size * quantum});
    }
    blocks_out_ -= quick_[size].size();
    quick_[size].clear();
  }
}

void Pool::release_free_memory() {
  wait_and_settle();
  drain_quick_lists();
  free_.for_each([&](const FreeRanges::Range& range) {
    if (page_bytes_ != 0) {
      const uintptr_t start = round_up(range.start, page_bytes_);
      const uintptr_t end = range.end() / page_bytes_ * page_bytes_;
      if (start < end) {
        if (end - start < range.bytes) {
          make_room();
        }
        free_.remove(start, end - start);
        Adaptor::deallocate(to_pointer(start), {end - start, page_bytes_, options_.device});
        held_bytes_ -= end - start;
        heap_end_ = end == heap_end_ ? start : heap_end_;
      }
    } else if (const auto chunk = chunks_.find(range.start);
               chunk != chunks_.end() && chunk->second.bytes == range.bytes) {
      free_.remove(range.start, range.bytes);
      free_.remove_fence(range.start);
      Adaptor::deallocate(to_pointer(range.start), chunk->second);
      held_bytes_ -= range.bytes;
      chunks_.erase(chunk);
    }
  });
}

std::shared_ptr<Allocator> pooled(std::shared_ptr<Allocator> upstream, PoolOptions options) {
  const AllocatorTraits traits = upstream->traits();
  if (traits.per_tensor || traits.stream_ordered) {
    return upstream;
  }
  return std::make_shared<Pool>(upstream, std::move(options));
}

}  // namespace tare::internal
