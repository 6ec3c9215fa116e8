#include "ops/control/growing_tensor.h"

#include <algorithm>

#include "core/op/device_queue.h"
#include "ops/cpu/strided_copy.h"
#include "ops/shape/concat.h"

namespace tare::internal {

void GrowingTensor::append(const Tensor& part, int64_t more_parts) {
  const int axis = resolve_axis(0, part.shape().rank());
  const Shape joined = has_parts_ ? joined_shape(shape_, part.shape(), axis) : part.shape();
  const int64_t needed = joined.element_count();
  const int64_t added = part.element_count();
  if (!has_parts_ || needed > storage_.element_count()) {
    constexpr int64_t most_ahead = int64_t{1} << 40U;
    const int64_t ahead = std::min(more_parts, most_ahead / std::max<int64_t>(added, 1)) * added;
    // Growing by half at least keeps the copying linear when the parts are not alike.
    reserve(part.type(), needed, std::max(needed + ahead, storage_.element_count() / 2 * 3));
  }
  copy(part, view_as(storage_, part.shape(), Layout::row_major, needed - added));
  shape_ = joined;
  has_parts_ = true;
}

void GrowingTensor::reserve(DataType type, int64_t needed, int64_t wanted) {
  Tensor larger;
  try {
    larger = memory().make(type, {wanted});
  } catch (const OutOfMemory&) {
    larger = memory().make(type, {needed});
  }
  if (has_parts_) {
    copy(view_as(storage_, shape_), view_as(larger, shape_));
  }
  storage_ = larger;
}

Tensor GrowingTensor::finish() const {
  Tensor whole = view_as(storage_, shape_);
  if (whole.element_count() == storage_.element_count()) {
    return whole;
  }
  Tensor exact = memory().make(whole.type(), shape_);
  copy(whole, exact);
  return exact;
}

const TensorFactory& GrowingTensor::memory() const {
  return host_->device() != nullptr ? host_->device()->memory() : host_->memory();
}

void GrowingTensor::copy(const Tensor& source, Tensor destination) const {
  if (DeviceQueue* device = host_->device()) {
    device->copy(source, destination);
  } else {
    copy_tensor(source, destination, host_->threads());
  }
}

}  // namespace tare::internal
