#include "core/weights/weight_store.h"

#include <algorithm>

namespace tare::internal {

Tensor LoadingStore::load(const Constant& constant, Side side) {
  return move_to(side, constant.load(host_memory_));
}

Tensor LoadingStore::pack(const Constant& constant, DataType type, int64_t count, Packer write,
                          Side side) {
  // What stays is allocated first, so that what goes leaves no hole.
  Tensor packed = host_memory_.make(type, {count});
  write(constant.load(host_memory_), packed);
  return move_to(side, packed);
}

Tensor LoadingStore::move_to(Side side, const Tensor& tensor) {
  if (side != Side::device) {
    return tensor;
  }
  Tensor uploaded = device_->upload(tensor);
  if (tensor.element_count() > small_elements) {
    device_->wait();  // So that the host's copy can go.
  }
  return uploaded;
}

Tensor CountingStore::load(const Constant& constant, Side side) {
  const Tensor tensor = count(constant, side);
  return is_on_host(tensor) && tensor.element_count() <= most_read_elements_
             ? constant.load(host_memory_)
             : tensor;
}

Tensor CountingStore::pack(const Constant& constant, DataType type, int64_t count, Packer /*write*/,
                           Side side) {
  return this->count({.type = type, .shape = {count}, .working_bytes = constant.loading_bytes()},
                     side);
}

Tensor CountingStore::count(const Constant& kept, Side side) {
  const uint64_t bytes = kept.byte_count();
  if (device_.kind == DeviceKind::cpu) {
    tally_.bytes = checked_add(tally_.bytes, bytes);
    tally_.loading_bytes = std::max(tally_.loading_bytes, held_bytes_ + kept.loading_bytes());
    held_bytes_ += kept.is_resident ? 0 : bytes;
  } else if (side == Side::device) {
    tally_.loading_bytes = tally_.bytes = checked_add(tally_.bytes, bytes);
    tally_.padding_bytes += round_up(bytes, traits_of(device_.kind).alignment) - bytes;
  }
  return {kept.type, kept.shape, nullptr, {}, side == Side::device ? device_ : Device()};
}

}  // namespace tare::internal
