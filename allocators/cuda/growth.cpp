// The `growth` allocator. It reserves addresses once, and maps physical pages into them as they
// are needed. Each page is a mapping of its own, so any of them can be given back.
#include <algorithm>
#include <mutex>

#include "allocators/cuda/allocators.h"
#include "allocators/cuda/driver.h"
#include "core/base/arithmetic.h"
#include "core/memory/free_ranges.h"
#include "ops/cuda/device_scope.h"

namespace tare::internal::cuda {
namespace {

/// Addresses cost nothing, and spare ones keep holes from ever blocking a large request.
constexpr uint64_t addresses_per_byte = 4;

class Growth final : public Allocator {
 public:
  explicit Growth(int device) : device_(device) {
    const DeviceScope scope(device);
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    check(driver_.get_granularity(&page_bytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
          "cuMemGetAllocationGranularity");
    size_t free_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes_), "cudaMemGetInfo");
    reserved_bytes_ = round_up(total_bytes_ * addresses_per_byte, page_bytes_);
    check(driver_.reserve(&base_, reserved_bytes_, page_bytes_, 0, 0), "cuMemAddressReserve");
    vacant_.add({base_, reserved_bytes_});
  }
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;

  ~Growth() override {
    release_on(device_, [&] { driver_.unreserve(base_, reserved_bytes_); });
  }

  void* allocate(const AllocationRequest& request) override {
    if (request.bytes > total_bytes_) {
      return nullptr;
    }
    const uint64_t bytes = round_up(request.bytes, page_bytes_);
    const std::scoped_lock lock(mutex_);
    const std::optional<uintptr_t> start =
        vacant_.take(bytes, std::max(request.alignment, page_bytes_), nullptr);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
    return start && back(*start, bytes) ? reinterpret_cast<void*>(*start) : nullptr;
  }

  bool extend(void* end, const AllocationRequest& request) override {
    const auto start = reinterpret_cast<uintptr_t>(end);
    const std::scoped_lock lock(mutex_);
    if (request.bytes > total_bytes_ || !vacant_.contains(start, request.bytes)) {
      return false;
    }
    vacant_.remove(start, request.bytes);
    return back(start, request.bytes);
  }

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    const auto start = reinterpret_cast<uintptr_t>(pointer);
    const uint64_t bytes = round_up(request.bytes, page_bytes_);
    const std::scoped_lock lock(mutex_);
    unmap(start, bytes);
    vacant_.add({start, bytes});
  }

  AllocatorTraits traits() const override { return {.page_bytes = page_bytes_}; }

 private:
  /// Puts memory behind addresses that have been taken. On any failure they are vacant again.
  bool back(uintptr_t start, uint64_t bytes) {
    uint64_t mapped = 0;
    const auto undo = [&] {
      unmap(start, mapped);
      vacant_.add({start, bytes});
    };
    try {
      const DeviceScope scope(device_);
      for (; mapped < bytes; mapped += page_bytes_) {
        CUmemGenericAllocationHandle page = 0;
        check(driver_.create(&page, page_bytes_, &properties_, 0), "cuMemCreate");
        const CUresult status = driver_.map(start + mapped, page_bytes_, 0, page, 0);
        driver_.release(page);  // From here on, the mapping alone keeps the page.
        check(status, "cuMemMap");
      }
      const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
      check(driver_.set_access(start, bytes, &access, 1), "cuMemSetAccess");
      return true;
    } catch (const OutOfMemory&) {
      undo();
      return false;
    } catch (...) {
      undo();
      throw;
    }
  }

  void unmap(uintptr_t start, uint64_t bytes) const noexcept {
    release_on(device_, [&] {
      for (uint64_t offset = 0; offset < bytes; offset += page_bytes_) {
        driver_.unmap(start + offset, page_bytes_);
      }
    });
  }

  int device_;
  Driver driver_;
  CUmemAllocationProp properties_{};
  size_t page_bytes_ = 0;
  size_t total_bytes_ = 0;
  CUdeviceptr base_ = 0;
  uint64_t reserved_bytes_ = 0;
  std::mutex mutex_;
  FreeRanges vacant_;
};

std::optional<std::string> refusal(const AllocatorQuery& query) {
  if (query.device.kind != DeviceKind::cuda || !has_virtual_memory(query.device.index)) {
    return "the device has no virtual memory management";
  }
  return std::nullopt;
}

}  // namespace

AllocatorEntry growth_entry() {
  return {
      .name = "growth",
      .kind = MemoryKind::device,
      .priority = 10,
      .create =
          [](const AllocatorQuery& query) { return std::make_shared<Growth>(query.device.index); },
      .refusal = refusal};
}

}  // namespace tare::internal::cuda
