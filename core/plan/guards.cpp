#include "core/plan/guards.h"

#include <array>

namespace tare::internal {
namespace {

ValueFacts facts_of(ValueId id, const RunValues& values) {
  const Tensor& tensor = values[{Reference::Place::value, id}];
  if (!is_present(tensor)) {
    return {};
  }
  return {
      .placeholder = {tensor.type(), tensor.shape(), nullptr, {}, tensor.device(), tensor.layout()},
      .has_mirror = is_present(values[{Reference::Place::mirror, id}]),
      .is_known = values.is_known(id),
      .may_be_overwritten = tensor.device() == values.device() && is_sole_owner(tensor)};
}

template <typename T>
void append_bytes(std::span<const T> items, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

}  // namespace

void append_fingerprint(std::span<const Guard> guards, const RunValues& values,
                        std::string& bytes) {
  for (const Guard& guard : guards) {
    const auto [tensor, has_mirror, is_known, may_be_overwritten] = facts_of(guard.value, values);
    const Tensor* on_host = guard.covers_elements ? values.find_on_host(guard.value) : nullptr;
    const std::array flags{is_present(tensor),
                           is_on_host(tensor),
                           tensor.layout() == Layout::row_major,
                           has_mirror,
                           is_known,
                           may_be_overwritten,
                           guard.covers_elements,
                           on_host != nullptr};
    append_bytes<ValueId>(std::array{guard.value, tensor.shape().rank()}, bytes);
    append_bytes<bool>(flags, bytes);
    append_bytes<int64_t>(tensor.shape(), bytes);
    if (on_host != nullptr) {
      append_bytes<char>({elements<char>(*on_host), on_host->byte_count()}, bytes);
    }
  }
}

ValueFacts GuardedValues::facts(ValueId id) {
  seen_.try_emplace(id, false);
  return facts_of(id, values_);
}

const void* GuardedValues::elements(ValueId id) {
  seen_[id] = true;
  const Tensor* on_host = values_.find_on_host(id);
  return on_host != nullptr ? on_host->data() : nullptr;
}

Guards GuardedValues::guards() const {
  Guards guards;
  guards.values.reserve(seen_.size());
  for (const auto& [id, covers_elements] : seen_) {
    guards.values.push_back({id, covers_elements});
  }
  append_fingerprint(guards.values, values_, guards.expected);
  return guards;
}

}  // namespace tare::internal
