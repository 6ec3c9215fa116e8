#include "core/device/open_device.h"

#include <bit>
#include <tuple>

#include "core/base/check.h"
#include "core/device/allocator_registry.h"
#include "core/memory/limit.h"
#include "core/memory/pool.h"

namespace tare::internal {
namespace {

/// For an allocator that has neither a pool nor streams to keep it from freeing memory in use.
class WaitBeforeFreeing final : public Adaptor {
 public:
  WaitBeforeFreeing(std::shared_ptr<Allocator> upstream, std::function<bool()> wait)
      : Adaptor(std::move(upstream)), wait_(std::move(wait)) {}

  void deallocate(void* pointer, const AllocationRequest& request) noexcept override {
    if (wait_()) {  // Or else it is safer to leak the block.
      Adaptor::deallocate(pointer, request);
    }
  }

 private:
  std::function<bool()> wait_;
};

/// An allocator with neither pages nor a capacity of its own is taken to draw on the device's
/// driver, which rounds a large block up to whole pages.
uint64_t chunk_bytes(const AllocatorTraits& traits, const DeviceTraits& device) {
  const bool is_plain = traits.page_bytes == 0 && traits.capacity_bytes == 0 &&
                        !traits.per_tensor && !traits.stream_ordered;
  return is_plain ? device.page_bytes : 0;
}

uint64_t actual_limit(std::optional<uint64_t> asked, uint64_t free_bytes,
                      const AllocatorTraits& traits, const DeviceTraits& device) {
  const uint64_t headroom = std::min(device.headroom_bytes, free_bytes / 8);
  uint64_t limit = std::min(asked.value_or(free_bytes), free_bytes - headroom);
  if (traits.capacity_bytes != 0) {
    limit = std::min(limit, traits.capacity_bytes);
  }
  const uint64_t unit =
      std::max(traits.page_bytes, limit > device.page_bytes / 2 ? chunk_bytes(traits, device) : 0);
  return unit != 0 ? limit / unit * unit : limit;
}

}  // namespace

OpenDevice::OpenDevice(Device device, const DeviceOptions& options,
                       std::optional<uint64_t> settled_limit)
    : device_(device), backend_(backend_for(device)), work_(backend_, device.index) {
  const AllocatorQuery query = query_for(MemoryKind::device, device);
  const auto entry = allocator_registry(query.kind).select(query, options.allocator);
  idle_streams_.push_back(create_stream());
  const uint64_t free_bytes = backend_->describe(device.index).free_bytes;

  allocator_name_ = entry->name;
  allocator_ = create_allocator(*entry, query);
  const AllocatorTraits traits = allocator_->traits();
  const DeviceTraits device_traits = traits_of(device.kind);
  limit_bytes_ =
      settled_limit.value_or(actual_limit(options.memory_limit, free_bytes, traits, device_traits));
  allocator_ = std::make_shared<Limit>(allocator_, limit_bytes_, "the limit of " + device.name(),
                                       chunk_bytes(traits, device_traits));

  const auto wait = [this] { return work_.try_wait(); };
  const bool grows = options.allow_growth.value_or(true);
  allocator_ = pooled(allocator_, {device, wait, grows ? 0 : limit_bytes_});
  pool_ = dynamic_cast<Pool*>(allocator_.get());
  TARE_CHECK(grows || pool_ != nullptr,
             "allocator '{}' takes no pool, so it cannot take its limit at the start; allow growth",
             entry->name);
  if (traits.per_tensor && !traits.stream_ordered) {
    allocator_ = std::make_shared<WaitBeforeFreeing>(allocator_, wait);
  }
}

// Its libraries wait for the whole device as they close, so this costs nothing more.
OpenDevice::~OpenDevice() { work_.note_unmarked_work(); }

void OpenDevice::wait_for_runs() noexcept { std::ignore = work_.try_wait(); }

void OpenDevice::note_work_anywhere() noexcept {
  work_.note_work_anywhere();
  if (pool_ == nullptr) {
    wait_for_runs();  // The allocator may hand the memory to anyone.
  }
}

std::unique_ptr<Stream> OpenDevice::create_stream() {
  const auto create = [&] {
    std::unique_ptr<Stream> stream = backend_->create_stream(device_.index);
    work_.watch(*stream);
    return stream;
  };
  try {
    return create();
  } catch (const OutOfMemory&) {
    if (pool_ != nullptr) {
      pool_->give_back_everything();
    } else if (allocator_) {
      allocator_->trim();
    }
  }
  return create();
}

std::unique_ptr<Stream> OpenDevice::borrow_stream() {
  const std::scoped_lock lock(mutex_);
  if (idle_streams_.empty()) {
    return create_stream();
  }
  std::unique_ptr<Stream> stream = std::move(idle_streams_.back());
  idle_streams_.pop_back();
  return stream;
}

OpenDevice::Lease::Lease(OpenDevice& device, void* foreign)
    : device_(device), stream_(device.borrow_stream()), is_foreign_(foreign != nullptr) {
  try {
    stream_->enter(foreign);
  } catch (...) {
    // Buffers may still name this stream, so it must live as long as the device is open.
    const std::scoped_lock lock(device_.mutex_);
    device_.idle_streams_.push_back(std::move(stream_));
    throw;
  }
}

std::shared_ptr<Allocator> OpenDevice::Lease::use(std::shared_ptr<Allocator> allocator) {
  std::shared_ptr<StreamMark> mark;
  void* tag = nullptr;
  if (is_foreign_) {
    mark = device_.work_.mark_of(*stream_);
    // A pool only compares streams, so it is given the ID, made odd to differ from any handle of
    // ours.
    tag = device_.pool_ != nullptr ? std::bit_cast<void*>(2 * stream_->id() + 1) : nullptr;
  }
  allocator_ =
      std::make_shared<RunAllocator>(std::move(allocator), device_.work_, std::move(mark), tag);
  return allocator_;
}

OpenDevice::Lease::~Lease() {
  if (allocator_) {
    allocator_->end_run();
  }
  stream_->leave();
  const std::scoped_lock lock(device_.mutex_);
  device_.idle_streams_.push_back(std::move(stream_));
}

void OpenDevice::Lease::settle() const {
  // Other threads may have queued more on a caller's stream since the wait.
  if (device_.pool_ != nullptr && !is_foreign_) {
    device_.pool_->settle(stream_->handle());
  }
}

}  // namespace tare::internal
