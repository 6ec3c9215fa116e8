// Keeps the stages that a session has lowered lately, and finds one whose guards hold.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "core/base/fork.h"
#include "core/plan/lower.h"

namespace tare::internal {

/// Thread-safe.
class StageCache {
 public:
  /// Past `most_bytes` of heap, the stages that have lain unused for longest go.
  explicit StageCache(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  /// What a stage was lowered for, beside its guards.
  struct Site {
    const Step* first_step;
    Watch watch;

    auto operator<=>(const Site&) const = default;
  };

  /// Null if there is none.
  std::shared_ptr<const Stage> find(const Site& site, const RunValues& values);
  void insert(const Site& site, std::shared_ptr<const Stage> stage);

  struct Statistics {
    /// Ever inserted.
    uint64_t lowered = 0;
    uint64_t held_bytes = 0;
  };
  Statistics statistics() const;
  void clear();

 private:
  /// With Guards::expected.
  using Key = std::pair<Site, std::string_view>;
  struct Hash {
    size_t operator()(const Key& key) const { return std::hash<std::string_view>()(key.second); }
  };
  using Entries = std::list<std::pair<Site, std::shared_ptr<const Stage>>>;

  void evict(Entries::iterator entry);

  uint64_t most_bytes_;
  mutable Mutex mutex_;
  /// The one last used is in front.
  Entries entries_;
  std::unordered_map<Key, Entries::iterator, Hash> by_key_;
  /// The stages of a site mostly guard the same values, so there are few lists to try.
  std::map<Site, std::vector<std::vector<Guard>>> guard_lists_;
  /// A site that follows a cache's length keeps one stage, since lengths seldom come again and dead
  /// stages make the heap slow. It is the end of `entries_` if there is none.
  std::map<Site, Entries::iterator> only_stages_;
  std::string fingerprint_;
  Statistics statistics_;
};

}  // namespace tare::internal
