#include "core/run/execution_values.h"

#include <utility>

namespace tare::internal {

const Tensor* ExecutionValues::find_on_host(ValueId id) const {
  if (is_on_host((*this)[id])) {
    return &(*this)[id];
  }
  return is_present(computed_.mirrors[id]) ? &computed_.mirrors[id] : nullptr;
}

const Tensor& ExecutionValues::on(Side side, ValueId id) {
  const Tensor& tensor = (*this)[id];
  // A placeholder stands for a weight that its kernel has packed.
  if (side == Side::either || is_on_host(tensor) == (side == Side::host) || !has_values(tensor)) {
    return tensor;
  }
  if (is_present(constants_.mirrors[id])) {
    return constants_.mirrors[id];
  }
  Tensor& mirror = computed_.mirrors[id];
  if (!is_present(mirror)) {
    mirror = side == Side::host ? device_->start_download(tensor) : device_->upload(tensor);
    is_downloading_ = is_downloading_ || (side == Side::host && tensor.element_count() > 0);
  }
  return mirror;
}

void ExecutionValues::await_downloads() {
  if (std::exchange(is_downloading_, false)) {
    device_->wait();
  }
}

void ExecutionValues::release(ValueId id) {
  computed_.tensors[id] = {};
  if (device_ != nullptr) {
    computed_.mirrors[id] = {};
  }
}

}  // namespace tare::internal
