// The allocators that make one call to the CUDA runtime for each block: `pinned` and `blocks`.
#include <map>
#include <mutex>

#include "allocators/cuda/allocators.h"
#include "allocators/numa.h"
#include "core/base/arithmetic.h"
#include "ops/cuda/device_scope.h"

namespace tare::internal::cuda {
namespace {

/// The runtime aligns to 256 bytes. For more, a larger block is taken and its start remembered.
class RuntimeAllocator : public Allocator {
 public:
  explicit RuntimeAllocator(int device) : device_(device) {}

  void* allocate(const AllocationRequest& request) final {
    const uint64_t slack = request.alignment > own_alignment ? request.alignment : 0;
    const DeviceScope scope(device_);
    void* start = nullptr;
    const cudaError_t status = take(&start, checked_add(request.bytes, slack));
    if (status == cudaErrorMemoryAllocation) {
      ignore(status);
      return nullptr;
    }
    check(status, "allocating memory");
    const auto address = reinterpret_cast<uintptr_t>(start);
    void* block = static_cast<char*>(start) + (round_up(address, request.alignment) - address);
    if (block != start) {
      const std::scoped_lock lock(mutex_);
      starts_[block] = start;
    }
    return block;
  }

  void deallocate(void* pointer, const AllocationRequest& /*request*/) noexcept final {
    std::unique_lock lock(mutex_);
    const auto moved = starts_.extract(pointer);
    lock.unlock();
    release_on(device_, [&] { ignore(give_back(moved ? moved.mapped() : pointer)); });
  }

 private:
  static constexpr uint64_t own_alignment = 256;

  virtual cudaError_t take(void** start, uint64_t bytes) = 0;
  virtual cudaError_t give_back(void* start) = 0;

  int device_;
  std::mutex mutex_;
  std::map<void*, void*> starts_;
};

/// Pinning needs the context of some GPU, and any will do.
std::optional<int> device_to_pin_under(const AllocatorQuery& query) {
  return query.device.kind == DeviceKind::cuda ? query.device.index : device_in_use();
}

std::optional<std::string> unless_pinning_works(const AllocatorQuery& query) {
  if (!query.cuda_enabled) {
    return "CUDA is not enabled";
  }
  if (const char* obstacle = obstacle_to_cuda()) {
    return obstacle;
  }
  if (!device_to_pin_under(query)) {
    return "no GPU is in use yet";
  }
  return std::nullopt;
}

class Pinned final : public RuntimeAllocator {
 public:
  explicit Pinned(const AllocatorQuery& query)
      : RuntimeAllocator(device_to_pin_under(query).value()), node_(query.numa_node) {}

  AllocatorTraits traits() const override { return {.page_locked = true, .numa_node = node_}; }

 private:
  cudaError_t take(void** start, uint64_t bytes) override {
    const PreferNode near_the_device(node_);
    return cudaHostAlloc(start, bytes, cudaHostAllocPortable);
  }
  cudaError_t give_back(void* start) override { return cudaFreeHost(start); }

  int node_;
};

class Blocks final : public RuntimeAllocator {
 public:
  using RuntimeAllocator::RuntimeAllocator;

 private:
  cudaError_t take(void** start, uint64_t bytes) override { return cudaMalloc(start, bytes); }
  cudaError_t give_back(void* start) override { return cudaFree(start); }
};

}  // namespace

AllocatorEntry pinned_entry() {
  return {.name = "pinned",
          .priority = 100,
          .create = [](const AllocatorQuery& query) { return std::make_shared<Pinned>(query); },
          .refusal = unless_pinning_works};
}

AllocatorEntry blocks_entry() {
  return {
      .name = "blocks",
      .kind = MemoryKind::device,
      .priority = 0,
      .create =
          [](const AllocatorQuery& query) { return std::make_shared<Blocks>(query.device.index); },
      .refusal =
          [](const AllocatorQuery& query) {
            return query.device.kind == DeviceKind::cuda
                       ? std::nullopt
                       : std::optional<std::string>("is for CUDA");
          }};
}

}  // namespace tare::internal::cuda
