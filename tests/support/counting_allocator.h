// A user's allocator that knows what it holds, and a model whose outputs are far smaller than its
// arena: what it takes to test a limit from the outside.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>

#include "core/memory/process_heap.h"
#include "tests/support/model_builder.h"

namespace tare::internal {

class CountingAllocator final : public Allocator {
 public:
  explicit CountingAllocator(const AllocatorTraits& traits = {},
                             std::shared_ptr<Allocator> source = process_heap())
      : most_bytes(traits.capacity_bytes), traits_(traits), source_(std::move(source)) {}

  void* allocate(const AllocationRequest& request) override {
    const std::scoped_lock lock(mutex_);
    if (most_bytes != 0 && held_bytes + request.bytes > most_bytes) {
      return nullptr;
    }
    void* block = source_->allocate(request);
    blocks[block] = request;
    held_bytes += request.bytes;
    peak_bytes = std::max(peak_bytes, held_bytes);
    ++calls;
    return block;
  }

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    const std::scoped_lock lock(mutex_);
    held_bytes -= request.bytes;
    blocks.erase(pointer);
    source_->deallocate(pointer, request);
  }

  AllocatorTraits traits() const override { return traits_; }

  uint64_t held_for(Purpose purpose) const {
    uint64_t bytes = 0;
    for (const auto& [start, request] : blocks) {
      bytes += request.purpose == purpose ? request.bytes : 0;
    }
    return bytes;
  }

  /// It refuses to hold more, unless this is 0.
  uint64_t most_bytes;
  uint64_t held_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t calls = 0;
  std::map<const void*, AllocationRequest> blocks;

 private:
  AllocatorTraits traits_;
  std::shared_ptr<Allocator> source_;
  std::mutex mutex_;
};

/// Gives the greatest of `width` copies of each element of its input.
inline ModelBuilder wide_inside(int64_t width) {
  ModelBuilder builder;
  const ValueId wide =
      builder.node("Expand", {builder.input({1, 1}), builder.integers({1, width})});
  builder.output(builder.node("ReduceMax", {wide, builder.integers({1})}));
  return builder;
}

/// For that model. Like a caller's own array, it comes from no registered allocator.
inline TensorMap rows_of_ones(int64_t rows) {
  Tensor input = TensorFactory(process_heap(), Purpose::output).make(DataType::float32, {rows, 1});
  std::ranges::fill(input.values<float>(), 1);
  return {{"input0", input}};
}

}  // namespace tare::internal
