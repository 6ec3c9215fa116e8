#include "core/memory/process_heap.h"

#include <algorithm>
#include <cstdlib>

namespace tare::internal {
namespace {

class ProcessHeap final : public Allocator {
 public:
  void* allocate(const AllocationRequest& request) override {
    const uint64_t alignment = std::max<uint64_t>(request.alignment, sizeof(void*));
    void* block = nullptr;
    return posix_memalign(&block, alignment, request.bytes) == 0 ? block : nullptr;
  }

  void deallocate(void* pointer, const AllocationRequest& /*request*/) noexcept override {
    std::free(pointer);
  }
};

}  // namespace

std::shared_ptr<Allocator> process_heap() { return std::make_shared<ProcessHeap>(); }

}  // namespace tare::internal
