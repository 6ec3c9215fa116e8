#include "core/plan/bands/arena_profile.h"

#include <algorithm>
#include <numeric>

namespace tare::internal {

ArenaProfile::ArenaProfile(const StepLog& log)
    : log_(log), during_(log.entries().size() + 1), before_(during_.size()) {
  const size_t count = log.entries().size();
  for (size_t index = 0; index < count; ++index) {
    const StepLog::Entry& entry = log.entries()[index];
    const Node& node = entry.step->node();
    for (const ValueId id : node.outputs) {
      if (entry.launches && id != no_value) {
        block_of_[id] = blocks_.size();
        blocks_.push_back({static_cast<double>(log.tensor(id).byte_count()), index,
                           entry.is_in_place && id == node.outputs[0]});
      } else if (entry.is_view && block_of_.contains(node.inputs[0])) {
        block_of_[id] = block_of_.at(node.inputs[0]);
      }
    }
    for (const ValueId id : entry.step->released) {
      released_at_[id] = index;
    }
    const auto own = static_cast<double>(entry.scratch_bytes + entry.streamed_bytes);
    during_[index] += own;
    during_[index + 1] -= own;
  }
  for (const auto& [id, block] : block_of_) {
    size_t& end = blocks_[block].released_at;
    end = std::max(end, released_at_.contains(id) ? released_at_.at(id) : count);
  }
  for (const auto& [bytes, made_at, is_in_place, released_at] : blocks_) {
    if (released_at < count) {
      during_[made_at + (is_in_place ? 1 : 0)] += bytes;
      before_[made_at + 1] += bytes;
      during_[released_at + 1] -= bytes;
      before_[released_at + 1] -= bytes;
    }
  }
  std::partial_sum(during_.begin(), during_.end(), during_.begin());
  std::partial_sum(before_.begin(), before_.end(), before_.begin());
}

double ArenaProfile::bytes_of(ValueId id) const {
  const size_t count = log_.entries().size();
  const bool outlasts = block_of_.contains(id) ? blocks_[block_of_.at(id)].released_at == count
                                               : is_read_from(id, count);
  return outlasts ? 0 : static_cast<double>(log_.tensor(id).byte_count());
}

}  // namespace tare::internal
