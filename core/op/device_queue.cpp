#include "core/op/device_queue.h"

#include <algorithm>

#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// Pageable memory moves in pieces, so that the host's copy of one overlaps the device's of the
/// last.
constexpr int64_t piece_bytes = int64_t{2} << 20U;
constexpr int64_t most_staged_bytes = 16 * piece_bytes;

Tensor bytes_of(const Tensor& tensor, int64_t offset, int64_t count) {
  return {DataType::uint8,
          {count},
          const_cast<char*>(elements<char>(tensor)) + offset,
          tensor.owner(),
          tensor.device()};
}

}  // namespace

DeviceQueue::DeviceQueue(const DeviceMemory& memory, Purpose purpose, void* foreign)
    : lease_(*memory.device, foreign),
      allocator_(lease_.use(memory.budgeted)),
      device_(memory.device->device()),
      device_memory_(memory_for(purpose)),
      host_memory_(memory.host, purpose),
      staging_memory_(memory.staging, Purpose::transfer),
      is_foreign_(foreign != nullptr) {}

DeviceQueue::~DeviceQueue() {
  try {
    if (!is_finished_) {
      stream().wait();
    }
    lease_.settle();
  } catch (const std::exception&) {
    return;  // The device has failed, and the error that ended the run is on its way.
  }
}

TensorFactory DeviceQueue::memory_for(Purpose purpose) const {
  return {allocator_, purpose, device_, stream().handle()};
}

void DeviceQueue::copy(const Tensor& source, Tensor& destination) {
  using Direction = Stream::Direction;
  const uint64_t bytes = source.byte_count();
  const Direction direction = is_on_host(source) ? Direction::upload : Direction::download;
  const Tensor& host_side = is_on_host(source) ? source : destination;
  if (bytes == 0) {
    return;
  }
  if (!is_on_host(host_side)) {
    stream().copy(source.data(), bytes, destination.data(), Direction::within_device);
  } else if (direction == Direction::upload && bytes <= Stream::small_bytes) {
    stream().write_small(source.data(), bytes, destination.data());
  } else if (stream().is_page_locked(host_side.data())) {
    pending_.push_back({host_side});
    stream().copy(source.data(), bytes, destination.data(), direction);
  } else {
    copy_through_staging(source, destination, direction);
  }
}

void DeviceQueue::copy_through_staging(const Tensor& source, const Tensor& destination,
                                       Stream::Direction direction) {
  const auto total = static_cast<int64_t>(source.byte_count());
  for (int64_t offset = 0; offset < total; offset += piece_bytes) {
    const int64_t count = std::min(piece_bytes, total - offset);
    const Tensor from = bytes_of(source, offset, count);
    Tensor to = bytes_of(destination, offset, count);
    Tensor staging = take_staging(count);
    if (direction == Stream::Direction::upload) {
      copy_bytes(from.data(), count, staging.data());
      pending_.push_back({staging});
      stream().copy(staging.data(), count, to.data(), direction);
    } else {
      pending_.push_back({staging, to});
      stream().copy(from.data(), count, staging.data(), direction);
    }
  }
}

Tensor DeviceQueue::take_staging(int64_t bytes) {
  if (staged_bytes_ + bytes > most_staged_bytes) {
    wait();
  }
  Tensor staging;
  try {
    staging = staging_memory_.make(DataType::uint8, {bytes});
  } catch (const OutOfMemory&) {
    wait();
    staging = staging_memory_.make(DataType::uint8, {bytes});
  }
  staged_bytes_ += bytes;
  return staging;
}

Tensor DeviceQueue::upload(const Tensor& tensor) {
  if (!is_on_host(tensor)) {
    return tensor;
  }
  Tensor uploaded = device_memory_.make(tensor.type(), tensor.shape(), tensor.layout());
  copy(tensor, uploaded);
  return uploaded;
}

Tensor DeviceQueue::download(const Tensor& tensor) {
  if (is_on_host(tensor)) {
    return tensor;
  }
  Tensor downloaded = host_memory_.make(tensor.type(), tensor.shape(), tensor.layout());
  copy(tensor, downloaded);
  if (tensor.element_count() > 0) {
    wait();
  }
  return downloaded;
}

void DeviceQueue::wait() {
  stream().wait();
  for (auto& [held, destination] : pending_) {
    copy_bytes(held.data(), destination.byte_count(), destination.data());
  }
  pending_.clear();
  staged_bytes_ = 0;
  if (const int32_t code = checks_.empty() ? 0 : *elements<int32_t>(fault_flag_); code != 0) {
    const auto [node, message] = checks_[code - 1];
    throw LateError(ErrorCode::invalid_argument, node->label() + ": " + message);
  }
  checks_.clear();
}

void DeviceQueue::finish() {
  if (!is_foreign_ || !pending_.empty() || !checks_.empty()) {
    wait();
  }
  is_finished_ = true;
}

Fault DeviceQueue::fault(const char* message) {
  const Fault next = next_fault();
  checks_.emplace_back(running_node, message);
  return next;
}

void DeviceQueue::add_checks(const Checks& checks) {
  checks_.insert(checks_.end(), checks.begin(), checks.end());
}

Fault DeviceQueue::next_fault() {
  if (!is_present(fault_flag_)) {
    fault_flag_ = staging_memory_.make(DataType::int32, {});
    *elements<int32_t>(fault_flag_) = 0;
  }
  return {elements<int32_t>(fault_flag_), static_cast<int32_t>(checks_.size()) + 1};
}

}  // namespace tare::internal
