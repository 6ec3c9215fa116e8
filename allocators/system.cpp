#include "allocators/system.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/arithmetic.h"
#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

constexpr uint64_t huge_page_bytes = 2 * mebibyte;
/// Addresses left vacant after a new block, for `extend`. Linux fills a gap from its far end.
constexpr uint64_t room_to_extend = 16 * gibibyte;

uint64_t page_bytes() { return static_cast<uint64_t>(sysconf(_SC_PAGESIZE)); }

void* map(void* address, uint64_t bytes, int protection, int flags) {
  void* mapped = mmap(address, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return mapped == MAP_FAILED ? nullptr : mapped;
}

/// Maps `bytes` at the start of `bytes + room` vacant addresses.
void* map_with_room(uint64_t bytes, uint64_t alignment, uint64_t room) {
  const uint64_t span = bytes + alignment + room;
  char* const first = static_cast<char*>(map(nullptr, span, PROT_NONE, 0));
  if (first == nullptr) {
    return nullptr;
  }
  const auto address = reinterpret_cast<uintptr_t>(first);
  const uint64_t lead = round_up(address, alignment) - address;
  char* const start = first + lead;
  if (lead > 0) {
    munmap(first, lead);
  }
  munmap(start + bytes, span - lead - bytes);
  if (mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, bytes);
    return nullptr;
  }
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

#ifdef TARE_WITH_ASAN
/// AddressSanitizer sees an overrun only if each tensor is a block of its own.
class DefaultAllocator final : public SystemAllocator {
  AllocatorTraits traits() const override { return {.per_tensor = true}; }
};
#else
using DefaultAllocator = SystemAllocator;
#endif

const Registration system_registration = register_allocator({
    .name = "system",
    .priority = 0,
    .create = [](const AllocatorQuery&) { return std::make_shared<DefaultAllocator>(); },
});

}  // namespace

bool SystemAllocator::is_whole_pages(const AllocationRequest& request) {
  return request.bytes % page_bytes() == 0 && request.alignment >= page_bytes();
}

void* SystemAllocator::allocate(const AllocationRequest& request) {
  if (request.bytes > uint64_t{1} << 56U) {
    return nullptr;
  }
  if (!is_whole_pages(request)) {
    void* block = nullptr;
    const uint64_t alignment = std::max<uint64_t>(request.alignment, sizeof(void*));
    return posix_memalign(&block, alignment, request.bytes) == 0 ? block : nullptr;
  }
  const uint64_t alignment = std::max(request.alignment, huge_page_bytes);
  void* block = map_with_room(request.bytes, alignment, room_to_extend);
  return block != nullptr ? block : map_with_room(request.bytes, alignment, 0);
}

bool SystemAllocator::extend(void* end, const AllocationRequest& request) {
  // The address is only a hint, which Linux follows if it is vacant.
  void* mapped = map(end, request.bytes, PROT_READ | PROT_WRITE, 0);
  if (mapped == end) {
    madvise(end, request.bytes, MADV_HUGEPAGE);
  } else if (mapped != nullptr) {
    munmap(mapped, request.bytes);
  }
  return mapped == end;
}

void SystemAllocator::deallocate(void* pointer, const AllocationRequest& request) noexcept {
  if (is_whole_pages(request)) {
    munmap(pointer, request.bytes);
  } else {
    std::free(pointer);
  }
}

AllocatorTraits SystemAllocator::traits() const { return {.page_bytes = page_bytes()}; }

}  // namespace tare::internal
