#include "core/weights/shared_weights.h"

#include <cstring>
#include <map>

#include "core/base/fork.h"
#include "core/op/device_queue.h"
#include "core/tensor/views.h"
#include "core/weights/content_hash.h"

namespace tare::internal {
namespace {

struct Offer {
  std::weak_ptr<void> owner;
  void* data;
  Device device;
};

struct Offers {
  Mutex mutex;
  std::multimap<WeightKey, Offer> by_key;
};

Offers& offers() {
  static Offers all;
  return all;
}

/// Made as the library loads, since a fork in the middle of making it would leave it locked.
[[maybe_unused]] const Offers& offers_at_load = offers();

}  // namespace

WeightKey::WeightKey(const void* its_home, const Tensor& on_host, bool is_for_a_device)
    : home(its_home), bytes(on_host.byte_count()) {
  const uint64_t sample = is_for_a_device ? bytes : std::min<uint64_t>(bytes, 1024);
  hash = hash_of(elements<std::byte>(on_host) + (bytes - sample) / 2, sample);
}

Tensor find_shared_weight(const WeightKey& key, const Tensor& on_host) {
  // They are compared, and perhaps freed, outside the lock.
  std::vector<Tensor> alike;
  {
    const std::scoped_lock lock(offers().mutex);
    const auto [begin, end] = offers().by_key.equal_range(key);
    alike.reserve(std::distance(begin, end));
    for (auto found = begin; found != end; ++found) {
      const auto& [owner, data, device] = found->second;
      alike.emplace_back(on_host.type(), on_host.shape(), data, owner.lock(), device,
                         on_host.layout());
    }
  }
  for (const Tensor& tensor : alike) {
    if (tensor.owner() &&
        (!is_on_host(tensor) || std::memcmp(tensor.data(), on_host.data(), key.bytes) == 0)) {
      return tensor;
    }
  }
  return {};
}

void offer_weights(std::span<const std::pair<WeightKey, Tensor>> weights) {
  const std::scoped_lock lock(offers().mutex);
  for (const auto& [key, tensor] : weights) {
    offers().by_key.emplace(
        key, Offer{tensor.owner(), const_cast<void*>(tensor.data()), tensor.device()});
  }
}

OfferSweeper::~OfferSweeper() {
  const std::scoped_lock lock(offers().mutex);
  std::erase_if(offers().by_key, [](const auto& item) { return item.second.owner.expired(); });
}

}  // namespace tare::internal
