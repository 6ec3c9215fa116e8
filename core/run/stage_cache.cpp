#include "core/run/stage_cache.h"

#include <algorithm>

namespace tare::internal {

std::shared_ptr<const Stage> StageCache::find(const Site& site, const RunValues& values) {
  const std::scoped_lock lock(mutex_);
  for (const std::vector<Guard>& guards : guard_lists_[site]) {
    fingerprint_.clear();
    append_fingerprint(guards, values, fingerprint_);
    if (const auto found = by_key_.find({site, fingerprint_}); found != by_key_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return entries_.front().second;
    }
  }
  return nullptr;
}

void StageCache::insert(const Site& site, std::shared_ptr<const Stage> stage) {
  constexpr size_t most_lists = 16;
  // All that can fail comes before the entry is linked in.
  Entries added{{site, std::move(stage)}};
  const Guards& guards = added.front().second->guards;
  const std::scoped_lock lock(mutex_);
  auto& lists = guard_lists_[site];
  if (std::ranges::find(lists, guards.values) == lists.end()) {
    lists.insert(lists.begin(), guards.values);
    lists.resize(std::min(lists.size(), most_lists));
  }
  Entries::iterator* only = site.first_step->follows_a_cache
                                ? &only_stages_.try_emplace(site, entries_.end()).first->second
                                : nullptr;
  ++statistics_.lowered;
  if (!by_key_.try_emplace({site, guards.expected}, added.begin()).second) {
    return;  // Another run has lowered the same.
  }
  statistics_.held_bytes += added.front().second->footprint_bytes();
  entries_.splice(entries_.begin(), added);
  if (only != nullptr) {
    if (*only != entries_.end()) {
      evict(*only);
    }
    *only = entries_.begin();
  }

  while (statistics_.held_bytes > most_bytes_) {
    evict(std::prev(entries_.end()));
  }
}

void StageCache::evict(Entries::iterator entry) {
  const auto& [site, stage] = *entry;
  if (const auto only = only_stages_.find(site); only != only_stages_.end()) {
    only->second = entries_.end();
  }
  statistics_.held_bytes -= stage->footprint_bytes();
  by_key_.erase({site, stage->guards.expected});
  entries_.erase(entry);
}

StageCache::Statistics StageCache::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

void StageCache::clear() {
  const std::scoped_lock lock(mutex_);
  by_key_.clear();
  only_stages_.clear();
  entries_.clear();
  statistics_.held_bytes = 0;
}

}  // namespace tare::internal
