#include "core/run/loading_store.h"

namespace tare::internal {

LoadingStore::LoadingStore(const SessionMemory& memory)
    : host_memory_(memory.host(Purpose::weights)) {
  if (const DeviceMemory* device = memory.device()) {
    queue_.emplace(*device, Purpose::weights);
  }
}

Tensor LoadingStore::load(ValueId /*id*/, const Constant& constant, Side side) {
  Tensor tensor = constant.load(host_memory_);
  if (queue_ && side == Side::device) {
    tensor = queue_->upload(tensor);
    if (tensor.element_count() > small_elements) {
      queue_->wait();  // So that the host's copy can go.
    }
  }
  return tensor;
}

void LoadingStore::finish() {
  if (queue_) {
    queue_->finish();
  }
}

}  // namespace tare::internal
