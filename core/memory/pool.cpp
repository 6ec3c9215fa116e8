#include "core/memory/pool.h"

#include <algorithm>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "core/memory/block_pool.h"
#include "core/memory/heap_pool.h"

namespace tare::internal {
namespace {

constexpr uint64_t any_room = std::numeric_limits<uint64_t>::max();
constexpr uint64_t largest_request = uint64_t{1} << 60U;
/// Giving back takes a walk over the free memory, and on a GPU a wait.
constexpr uint64_t least_worth_giving_back = 256 * kibibyte;

uint64_t room_between(uint64_t held, uint64_t ceiling) { return ceiling - std::min(held, ceiling); }

std::unique_ptr<Pool> make_pool(std::shared_ptr<Allocator> upstream, PoolOptions options) {
  if (upstream->traits().page_bytes != 0 || options.reserved_bytes != 0) {
    return std::make_unique<HeapPool>(std::move(upstream), std::move(options));
  }
  return std::make_unique<BlockPool>(std::move(upstream), std::move(options));
}

}  // namespace

Pool::Pool(std::shared_ptr<Allocator> upstream, PoolOptions options)
    : Adaptor(std::move(upstream)),
      options_(std::move(options)),
      keeps_until_full_(Adaptor::traits().capacity_bytes != 0 &&
                        Adaptor::traits().page_bytes == 0) {}

std::shared_ptr<Pool> Pool::branch(std::shared_ptr<Pool> trunk, std::function<uint64_t()> ceiling) {
  if (trunk->options_.reserved_bytes != 0) {
    return nullptr;
  }
  std::unique_ptr<Pool> made = make_pool(trunk->upstream(), trunk->options_);
  made->own_ceiling_ = std::move(ceiling);
  made->trunk_ = trunk.get();
  std::shared_ptr<Pool> added(made.release(), [kept = std::move(trunk)](Pool* leaving) {
    const std::scoped_lock lock(kept->mutex_);
    std::erase(kept->family_, leaving);
    std::default_delete<Pool>()(leaving);
  });
  const std::scoped_lock lock(added->trunk_->mutex_);
  added->trunk_->family_.push_back(added.get());
  return added;
}

void* Pool::allocate(const AllocationRequest& request) {
  if (request.bytes > largest_request) {
    return nullptr;
  }
  const std::scoped_lock lock(trunk_->mutex_);
  void* block = reuse(request);
  if (block == nullptr) {
    block = find_room(request);
  }
  used_bytes_ += request.bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  return block;
}

// Tries ever more costly ways.
void* Pool::find_room(const AllocationRequest& request) {
  const uint64_t room = std::min(
      {room_under_own_ceiling(), room_under_soft_ceiling(), room_for_cache(request.bytes)});
  if (void* block = try_to_grow(request, room, Growth::ahead)) {
    return block;
  }
  if (try_wait_and_settle()) {
    if (void* block = reuse(request)) {
      return block;
    }
    release_settled();
  }
  try {
    return grow_or_refuse(request);
  } catch (const OutOfMemory&) {
    if (slack_bytes() > 0) {
      is_exact_ = true;
      ++refusals_with_slack_;
    }
    throw;
  }
}

// This pool has nothing free. With no slack either, it holds only what has been asked for, which
// is for the limits above it to refuse.
void* Pool::grow_or_refuse(const AllocationRequest& request) {
  const uint64_t own_room = slack_bytes() > 0 ? room_under_own_ceiling() : any_room;
  if (void* block =
          try_to_grow(request, std::min(own_room, room_under_soft_ceiling()), Growth::least)) {
    return block;
  }
  uint64_t slack = 0;
  for (Pool* pool : trunk_->family_) {
    if (pool != this) {
      pool->release_free_memory();
    }
    slack += pool->slack_bytes();
  }
  const uint64_t room = std::min(own_room, slack > 0 ? room_under_shared_ceiling() : any_room);
  if (void* block = grow(request, room, Growth::least)) {
    return block;
  }
  throw OutOfMemory(fmt::format("{} more do not fit in the limit beside the {} that are held, gaps "
                                "included",
                                format_bytes(request.bytes), format_bytes(held_bytes_)),
                    request.bytes, held_bytes_, held_bytes_ + (room == any_room ? 0 : room));
}

void* Pool::try_to_grow(const AllocationRequest& request, uint64_t room, Growth growth) {
  try {
    return grow(request, room, growth);
  } catch (const OutOfMemory&) {
    return nullptr;
  }
}

uint64_t Pool::room_under_own_ceiling() const {
  return own_ceiling_ ? room_between(held_bytes_, own_ceiling_()) : any_room;
}

uint64_t Pool::room_under_shared_ceiling() const {
  return options_.ceiling ? room_between(held_by_family(), options_.ceiling()) : any_room;
}

uint64_t Pool::room_under_soft_ceiling() const {
  return std::min(room_under_shared_ceiling(),
                  room_between(held_by_family(), options_.soft_ceiling));
}

uint64_t Pool::held_by_family() const {
  uint64_t held = 0;
  for (const Pool* pool : trunk_->family_) {
    held += pool->held_bytes_;
  }
  return held;
}

// With no limit near, this keeps sizes that will not come again from piling up.
uint64_t Pool::room_for_cache(uint64_t more_used_bytes) const {
  const uint64_t peak = std::max(peak_used_bytes_, used_bytes_ + more_used_bytes);
  return keeps_until_full_ ? any_room : room_between(held_bytes_, 2 * peak + 16 * mebibyte);
}

void Pool::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  const std::scoped_lock lock(trunk_->mutex_);
  take_back(pointer, request);
  used_bytes_ -= request.bytes;
  freed_bytes_ += request.bytes;
  if (!caches_ && freed_bytes_ >= least_worth_giving_back) {
    try {
      release_free_memory();
    } catch (const std::bad_alloc&) {
      return;  // It goes with the next block, or with the pool.
    }
  }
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
  const std::scoped_lock lock(trunk_->mutex_);
  for (Pool* pool : trunk_->family_) {
    pool->release_free_memory();
    pool->peak_used_bytes_ = pool->used_bytes_;
  }
  is_exact_ = false;
  Adaptor::trim();
}

void Pool::settle(void* stream) {
  const std::scoped_lock lock(trunk_->mutex_);
  for (Pool* pool : trunk_->family_) {
    pool->open_to_all(stream);
  }
}

void Pool::stop_caching() {
  const std::scoped_lock lock(trunk_->mutex_);
  caches_ = false;
}

bool Pool::try_wait_and_settle() {
  if (options_.wait_for_streams && held_bytes_ > 0) {
    if (!options_.wait_for_streams()) {
      return false;
    }
    open_to_all(nullptr);
  }
  return true;
}

void Pool::release_free_memory() {
  if (try_wait_and_settle()) {
    release_settled();
    freed_bytes_ = 0;
  }
}

void* Pool::take_from_upstream(const AllocationRequest& request) {
  void* block = Adaptor::allocate(request);
  if (block == nullptr) {
    throw OutOfMemory("the pool cannot grow by " + format_bytes(request.bytes), request.bytes,
                      held_bytes_, 0);
  }
  held_bytes_ += request.bytes;
  return block;
}

bool Pool::extend_upstream(void* end, const AllocationRequest& request) {
  const bool extended = Adaptor::extend(end, request);
  held_bytes_ += extended ? request.bytes : 0;
  return extended;
}

void Pool::give_to_upstream(void* pointer, const AllocationRequest& request) noexcept {
  Adaptor::deallocate(pointer, request);
  held_bytes_ -= request.bytes;
}

std::shared_ptr<Allocator> pooled(std::shared_ptr<Allocator> upstream, PoolOptions options) {
  const AllocatorTraits traits = upstream->traits();
  if (traits.per_tensor || traits.stream_ordered) {
    return upstream;
  }
  return make_pool(std::move(upstream), std::move(options));
}

}  // namespace tare::internal
