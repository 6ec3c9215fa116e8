#include "core/run/graph_cache.h"

#include <algorithm>

namespace tare::internal {
namespace {

/// Another thread can spoil a capture by chance, so one failure is not final.
constexpr int most_failures = 3;

}  // namespace

GraphCache::Key GraphCache::key_of(const Segment& segment, const RunValues& values,
                                   std::optional<Fault> fault) {
  Key key;
  key.reserve(segment.blocks.size() + 2);
  for (const Reference& block : segment.blocks) {
    key.push_back(reinterpret_cast<uintptr_t>(values[block].data()));
  }
  if (fault) {
    key.push_back(reinterpret_cast<uintptr_t>(fault->flag));
    key.push_back(fault->code);
  }
  return key;
}

void GraphCache::submit(const std::shared_ptr<const Stage>& stage, const Segment& segment,
                        const RunValues& values, DeviceQueue& queue,
                        FunctionRef<void()> queue_work) {
  std::shared_ptr<const DeviceQueue::Checks> checks;
  {
    const std::scoped_lock lock(mutex_);
    if (const Entry* entry = find(segment)) {
      checks = entry->checks;
    }
  }
  if (!checks) {
    submit_first(stage, segment, values, queue, queue_work);
    return;
  }
  const Key key =
      key_of(segment, values, checks->empty() ? std::nullopt : std::optional(queue.next_fault()));
  if (try_graph(segment, key, queue, queue_work)) {
    queue.add_checks(*checks);
  } else {
    queue_work();
  }
}

// It also loads the kernels and lets the libraries search, which a capture should not have to do.
void GraphCache::submit_first(const std::shared_ptr<const Stage>& stage, const Segment& segment,
                              const RunValues& values, DeviceQueue& queue,
                              FunctionRef<void()> queue_work) {
  const auto earlier = static_cast<int32_t>(queue.checks().size());
  queue_work();
  auto checks = std::make_shared<const DeviceQueue::Checks>(queue.checks().begin() + earlier,
                                                            queue.checks().end());
  std::optional<Fault> fault;
  if (!checks->empty()) {
    fault = Fault{queue.next_fault().flag, earlier + 1};
  }
  Entry entry{stage, std::move(checks), {{key_of(segment, values, fault)}}};

  const std::scoped_lock lock(mutex_);
  entry.last_use = ++uses_;
  entries_.insert_or_assign(&segment, std::move(entry));
  shrink();
}

bool GraphCache::try_graph(const Segment& segment, const Key& key, DeviceQueue& queue,
                           FunctionRef<void()> queue_work) {
  std::shared_ptr<const LaunchGraph> graph;
  {
    const std::scoped_lock lock(mutex_);
    Entry* entry = find(segment);
    const Variant* variant =
        entry != nullptr && entry->failures < most_failures ? recall(*entry, key) : nullptr;
    if (variant == nullptr) {
      return false;
    }
    graph = variant->graph;
  }
  const size_t earlier = queue.checks().size();
  try {
    if (!graph) {
      graph = queue.stream().capture(queue_work);
      queue.keep_first_checks(earlier);
      keep(segment, key, graph);
    }
    queue.stream().launch(*graph);
    return true;
  } catch (const Error& error) {
    // If the fault is not the graph's, the plain launches will meet it too.
    queue.keep_first_checks(earlier);
    const std::scoped_lock lock(mutex_);
    last_failure_ = error.what();
    if (Entry* entry = find(segment)) {
      ++entry->failures;
    }
    return false;
  }
}

void GraphCache::keep(const Segment& segment, const Key& key,
                      std::shared_ptr<const LaunchGraph> graph) {
  const std::scoped_lock lock(mutex_);
  Entry* entry = find(segment);
  if (Variant* variant = entry != nullptr ? recall(*entry, key) : nullptr) {
    variant->graph = std::move(graph);
    shrink();
  }
}

GraphCache::Entry* GraphCache::find(const Segment& segment) {
  const auto found = entries_.find(&segment);
  if (found == entries_.end() || found->second.stage.expired()) {
    return nullptr;
  }
  found->second.last_use = ++uses_;
  return &found->second;
}

// Addresses that do not come back soon fall off the end before they can be captured.
GraphCache::Variant* GraphCache::recall(Entry& entry, const Key& key) {
  std::list<Variant>& variants = entry.variants;
  if (const auto found = std::ranges::find(variants, key, &Variant::key); found != variants.end()) {
    variants.splice(variants.begin(), variants, found);
    return &variants.front();
  }
  variants.push_front({key});
  variants.resize(std::min(variants.size(), most_variants_of_a_segment));
  return nullptr;
}

// The latest graph stays whatever its size, or it would be captured again in every run.
void GraphCache::shrink() {
  std::erase_if(entries_, [](const auto& pair) { return pair.second.stage.expired(); });
  const auto launches_in = [](const Variant& variant) {
    return variant.graph ? variant.graph->counts.launches : 0;
  };
  uint64_t launches = 0;
  for (const auto& [segment, entry] : entries_) {
    for (const Variant& variant : entry.variants) {
      launches += launches_in(variant);
    }
  }
  while (entries_.size() > most_segments || launches > most_launches) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& pair) { return pair.second.last_use; });
    std::list<Variant>& variants = oldest->second.variants;
    if (entries_.size() == 1 && variants.size() == 1) {
      return;
    }
    launches -= launches_in(variants.back());
    variants.pop_back();
    if (variants.empty()) {
      entries_.erase(oldest);
    }
  }
}

std::string GraphCache::last_failure() const {
  const std::scoped_lock lock(mutex_);
  return last_failure_;
}

void GraphCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

}  // namespace tare::internal
