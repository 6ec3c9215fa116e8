#include "core/run/loading_store.h"

namespace tare::internal {
namespace {

Tensor placeholder_on(Device device, DataType type, const Shape& shape) {
  return {type, shape, nullptr, {}, device};
}

Tensor with_charge(const Tensor& tensor, const std::shared_ptr<void>& charge) {
  using Owners = std::pair<std::shared_ptr<void>, std::shared_ptr<void>>;
  return {tensor.type(), tensor.shape(), const_cast<void*>(tensor.data()),
          std::make_shared<Owners>(tensor.owner(), charge), tensor.device()};
}

/// Small weights lie between the large ones, and would each keep a page once those have gone.
void move_small_weights_together(Executable& executable, DeviceQueue& queue) {
  const uint64_t alignment = traits_of(executable.device.kind).alignment;
  std::vector<Tensor*> weights;
  uint64_t bytes = 0;
  for (auto* table : {&executable.constants.tensors, &executable.constants.mirrors}) {
    for (Tensor& weight : *table) {
      if (weight.data() != nullptr && !is_on_host(weight) &&
          weight.element_count() <= small_elements) {
        weights.push_back(&weight);
        bytes += round_up(weight.byte_count(), alignment);
      }
    }
  }
  Tensor block = queue.memory().make(DataType::uint8, {static_cast<int64_t>(bytes)});
  std::vector<Tensor> moved;
  auto* next = elements<std::byte>(block);
  for (const Tensor* weight : weights) {
    queue.copy(*weight, moved.emplace_back(weight->type(), weight->shape(), next, block.owner(),
                                           weight->device(), weight->layout()));
    next += round_up(weight->byte_count(), alignment);
  }
  queue.wait();
  for (size_t index = 0; index < weights.size(); ++index) {
    *weights[index] = moved[index];
  }
}

}  // namespace

LoadingStore::LoadingStore(const SessionOptions& options, const Planner::Choice& choice,
                           const SessionMemory& memory, WeightFile& file, ThreadPool& threads)
    : memory_(memory),
      host_memory_(memory.host(Purpose::weights)),
      file_(file),
      threads_(threads),
      streamed_(choice.fit.streamed),
      maps_(options.map_weights && memory.device() == nullptr),
      offers_(!options.fit) {
  TARE_CHECK(!options.map_weights || !options.weights_cache.empty(),
             "weights are mapped from a cache, so --map-weights needs --weights-cache");
  if (!options.weights_cache.empty() && !choice.model.files.empty()) {
    cache_.emplace(options.weights_cache, choice.model, choice.weights, options.device, file,
                   threads);
  }
  if (const DeviceMemory* device = memory.device()) {
    queue_.emplace(*device, Purpose::weights);
  }
}

Tensor LoadingStore::load(ValueId id, const Constant& constant, Side side) {
  if (!file_.has_room_for(id)) {
    return side == Side::device ? uploaded(constant.load(host_memory_))
                                : constant.load(host_memory_);
  }
  const bool is_streamed = streamed_.contains(id);
  if (cache_ || (is_streamed && !queue_)) {
    file_.write(id, constant, host_memory_);
  }
  if (is_streamed) {
    if (queue_) {
      waiting_[id] = on_host(id, constant);
    }
    return placeholder_on(queue_ ? memory_.device()->device->device() : Device(), constant.type,
                          constant.shape);
  }
  if (cache_ && maps_) {
    return counted(file_.map(id, constant.type, constant.shape));
  }
  return queue_ && side == Side::host ? on_host(id, constant)
                                      : shared_or_own(on_host(id, constant));
}

ReadPart LoadingStore::leave_in_file(ValueId id, const Constant& constant) {
  file_.write(id, constant, host_memory_);
  return [file = &file_, id](uint64_t offset, uint64_t bytes, void* destination) {
    file->read(id, offset, bytes, destination);
  };
}

Tensor LoadingStore::on_host(ValueId id, const Constant& constant) {
  if (!cache_) {
    return constant.load(host_memory_);
  }
  Tensor tensor = host_memory_.make(constant.type, constant.shape);
  file_.read(id, tensor, threads_);
  return tensor;
}

Tensor LoadingStore::shared_or_own(Tensor weight) {
  const WeightKey key(memory_.home(), weight, queue_.has_value());
  if (const Tensor shared = find_shared_weight(key, weight); is_present(shared)) {
    weight = {};
    return counted(shared);
  }
  weight = queue_ ? uploaded(weight) : weight;
  if (offers_) {
    own_.emplace_back(key, weight);
  }
  return weight;
}

Tensor LoadingStore::uploaded(const Tensor& tensor) {
  if (const std::shared_ptr<const Delegate> target = delegate()) {
    const std::shared_ptr<void> charge = target->charge(tensor.byte_count(), Purpose::weights);
    return with_charge(target->upload(tensor), charge);
  }
  Tensor on_device = queue_->upload(tensor);
  if (tensor.element_count() > small_elements) {
    queue_->wait();  // So that the host's copy can go.
  }
  return on_device;
}

Tensor LoadingStore::counted(const Tensor& tensor) const {
  // A delegate's budget leaves out the host's weights.
  return delegate() ? tensor : with_charge(tensor, memory_.charge_for_weights(tensor.byte_count()));
}

void LoadingStore::finish(Executable& executable) {
  if (queue_) {
    queue_->finish();
  }
  for (auto& [id, tensor] : waiting_) {
    executable.constants.mirrors[id] = std::move(tensor);
  }
  if (cache_) {
    cache_->commit();
  }
  offer_weights(own_);
}

void evict(Executable& executable, const Fit& fit, const SessionMemory& memory, WeightFile& file) {
  std::optional<DeviceQueue> queue;
  if (const DeviceMemory* device = memory.device()) {
    device->device->wait_for_runs();
    queue.emplace(*device, Purpose::weights);
  }
  // Nothing is freed until all is safe, so that a failure leaves the session as it was.
  for (const ValueId id : fit.streamed) {
    if (const Tensor& weight = executable.constants.tensors[id]; has_values(weight) && queue) {
      executable.constants.mirrors[id] = queue->download(weight);
    } else if (has_values(weight)) {
      file.write(id, weight);
    }
  }
  for (const ValueId id : fit.streamed) {
    Tensor& weight = executable.constants.tensors[id];
    weight = placeholder_on(executable.device, weight.type(), weight.shape());
  }
  try {
    if (queue) {
      move_small_weights_together(executable, *queue);
    }
  } catch (const OutOfMemory&) {
    return;  // They are as good where they are, if less tidy.
  }
}

}  // namespace tare::internal
