// A user's allocator that notes what it is asked for, and can be told to refuse.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "allocators/system.h"

namespace tare::internal {

/// It asks for one call for each tensor.
class RecordingAllocator final : public SystemAllocator {
 public:
  struct Event {
    bool allocates;
    /// Counts allocations, from 0.
    size_t block;
    AllocationRequest request;
  };

  void* allocate(const AllocationRequest& request) override {
    const std::scoped_lock lock(mutex_);
    if (calls_before_refusal-- == 0) {
      return nullptr;
    }
    void* pointer = SystemAllocator::allocate(request);
    live[pointer] = blocks_;
    events.push_back({true, blocks_++, request});
    return pointer;
  }

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    const std::scoped_lock lock(mutex_);
    events.push_back({false, live.extract(pointer).mapped(), request});
    SystemAllocator::deallocate(pointer, request);
  }

  AllocatorTraits traits() const override { return {.per_tensor = true}; }

  /// Negative for never.
  int64_t calls_before_refusal = -1;
  std::map<const void*, size_t> live;
  std::vector<Event> events;

 private:
  std::mutex mutex_;
  size_t blocks_ = 0;
};

[[nodiscard]] inline Registration register_instance(std::string name,
                                                    const std::shared_ptr<Allocator>& allocator,
                                                    int priority = 50,
                                                    MemoryKind kind = MemoryKind::host) {
  return register_allocator(
      {std::move(name), kind, priority, [allocator](const AllocatorQuery&) { return allocator; }});
}

}  // namespace tare::internal
