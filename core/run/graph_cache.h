// Submits a segment's work as one graph, once it has come twice with the same addresses.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/fork.h"
#include "core/op/device_queue.h"
#include "core/plan/stage.h"

namespace tare::internal {

/// Thread-safe.
class GraphCache {
 public:
  /// Past these, what has lain unused for longest goes.
  static constexpr size_t most_segments = 256;
  static constexpr size_t most_variants_of_a_segment = 16;
  static constexpr uint64_t most_launches = 16384;

  /// Queues the work of a segment whose blocks are all among the values: by a graph if it can, and
  /// else by calling `queue_work`.
  void submit(const std::shared_ptr<const Stage>& stage, const Segment& segment,
              const RunValues& values, DeviceQueue& queue, FunctionRef<void()> queue_work);

  /// Why a graph last could not be made or launched; empty if none has failed.
  std::string last_failure() const;
  void clear();

 private:
  /// All that a graph freezes and that can differ between runs of its segment.
  using Key = std::vector<uintptr_t>;

  struct Variant {
    Key key;
    /// Null until the key comes again.
    std::shared_ptr<const LaunchGraph> graph;
  };

  struct Entry {
    /// Once it has gone, another stage's segment may have the same address.
    std::weak_ptr<const Stage> stage;
    /// Those of its kernels. They never change.
    std::shared_ptr<const DeviceQueue::Checks> checks;
    /// The one last used is in front.
    std::list<Variant> variants;
    int failures = 0;
    uint64_t last_use = 0;
  };

  static Key key_of(const Segment& segment, const RunValues& values, std::optional<Fault> fault);

  void submit_first(const std::shared_ptr<const Stage>& stage, const Segment& segment,
                    const RunValues& values, DeviceQueue& queue, FunctionRef<void()> queue_work);
  bool try_graph(const Segment& segment, const Key& key, DeviceQueue& queue,
                 FunctionRef<void()> queue_work);
  void keep(const Segment& segment, const Key& key, std::shared_ptr<const LaunchGraph> graph);

  // These need the mutex.
  Entry* find(const Segment& segment);
  /// Puts the key in front. Null if it is new.
  static Variant* recall(Entry& entry, const Key& key);
  void shrink();

  mutable Mutex mutex_;
  std::map<const Segment*, Entry> entries_;
  uint64_t uses_ = 0;
  std::string last_failure_;
};

}  // namespace tare::internal
