// Allocators written in C, whether they are registered by a call or come from a plug-in.
#include "core/api/c_allocators.h"

#include "core/api/c_boundary.h"
#include "core/base/check.h"

namespace tare::internal {
namespace {

int32_t gpu_of(Device device) { return device.kind == DeviceKind::cpu ? -1 : device.index; }

tare_allocator_query to_c(const AllocatorQuery& query) {
  return {gpu_of(query.device), query.cuda_enabled ? 1 : 0, query.numa_node};
}

tare_allocation_request to_c(const AllocationRequest& request) {
  static_assert(static_cast<int>(Purpose::output) == TARE_FOR_OUTPUT);
  return {request.bytes, request.alignment, request.stream, gpu_of(request.device),
          static_cast<int32_t>(request.purpose)};
}

class CAllocator final : public Allocator {
 public:
  CAllocator(const tare_allocator& table, const AllocatorQuery& query)
      : table_(table), state_(table.context) {
    const tare_allocator_query question = to_c(query);
    const char* failure =
        table.create != nullptr ? table.create(table.context, &question, &state_) : nullptr;
    TARE_CHECK(failure == nullptr, "{}", failure);
  }
  CAllocator(const CAllocator&) = delete;
  CAllocator& operator=(const CAllocator&) = delete;

  ~CAllocator() override {
    if (table_.destroy != nullptr) {
      table_.destroy(state_);
    }
  }

  void* allocate(const AllocationRequest& request) override {
    const tare_allocation_request converted = to_c(request);
    return table_.allocate(state_, &converted);
  }

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    const tare_allocation_request converted = to_c(request);
    table_.deallocate(state_, pointer, &converted);
  }

  AllocatorTraits traits() const override {
    return {.page_locked = (table_.traits & TARE_PAGE_LOCKED) != 0,
            .stream_ordered = (table_.traits & TARE_STREAM_ORDERED) != 0,
            .per_tensor = (table_.traits & TARE_PER_TENSOR) != 0,
            .capacity_bytes = table_.capacity_bytes};
  }

  void trim() override {
    if (table_.trim != nullptr) {
      table_.trim(state_);
    }
  }

 private:
  tare_allocator table_;
  void* state_;
};

}  // namespace

Registration register_c_allocator(const tare_allocator* given) {
  const tare_allocator table = read_table(given, "allocator");
  TARE_CHECK(table.name != nullptr && *table.name != '\0' && table.allocate != nullptr &&
                 table.deallocate != nullptr,
             "an allocator needs a name, allocate and deallocate");
  TARE_CHECK(table.kind == TARE_MEMORY_HOST || table.kind == TARE_MEMORY_DEVICE,
             "allocator '{}' is of the unknown kind {}", table.name, table.kind);
  const auto refusal = [table](const AllocatorQuery& query) -> std::optional<std::string> {
    const tare_allocator_query question = to_c(query);
    const char* reason =
        table.refusal != nullptr ? table.refusal(table.context, &question) : nullptr;
    return reason != nullptr ? std::optional(reason) : std::nullopt;
  };
  return register_allocator(
      {table.name, table.kind == TARE_MEMORY_HOST ? MemoryKind::host : MemoryKind::device,
       table.priority,
       [table](const AllocatorQuery& query) { return std::make_shared<CAllocator>(table, query); },
       refusal});
}

}  // namespace tare::internal
