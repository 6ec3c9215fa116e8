// Allocators written in C, whether they are registered by a call or come from a plug-in.
#include "core/memory/c_allocators.h"

#include <vector>

#include "core/base/shared_library.h"

namespace tare {
namespace internal {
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

Registration register_c_allocator(const tare_allocator& table) {
  TARE_CHECK(table.abi_version == TARE_ABI_VERSION,
             "the allocator is built for ABI version {}, and tare has version {}",
             table.abi_version, TARE_ABI_VERSION);
  TARE_CHECK(table.struct_size >= sizeof table,
             "the allocator's struct_size is {}; expected {} or more", table.struct_size,
             sizeof table);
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

}  // namespace internal

Registration load_plugin(const std::filesystem::path& library) {
  constexpr uint32_t most_allocators = 1024;
  try {
    auto* const allocator_at = internal::load_function<decltype(tare_plugin_allocator)>(
        library, "tare_plugin_allocator", ErrorCode::invalid_argument);
    const auto entries = std::make_shared<std::vector<Registration>>();
    for (uint32_t index = 0; const tare_allocator* table = allocator_at(index); ++index) {
      TARE_CHECK(index < most_allocators, "its list of allocators does not end");
      entries->push_back(internal::register_c_allocator(*table));
    }
    return Registration(entries);
  } catch (...) {
    internal::rethrow_within("plug-in " + library.string());
  }
}

}  // namespace tare
