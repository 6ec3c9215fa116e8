// The registry behind allocators, kernels and back ends: the highest priority that can serve wins.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/base/check.h"
#include "core/base/fork.h"
#include "core/base/join.h"
#include "tare/registration.h"

namespace tare::internal {

/// Why something cannot serve; empty if it can.
using Refusal = std::optional<std::string>;

/// Thread-safe. The order of registration never matters. Conflicts are raised on selection,
/// because a throw during static initialisation would abort the process.
template <typename Factory, typename Request>
class PriorityRegistry {
 public:
  struct Entry {
    std::string name;
    int priority = 0;
    Factory factory;
    /// Left empty, the entry serves every request.
    std::function<Refusal(const Request&)> refusal;
  };
  using EntryPointer = std::shared_ptr<const Entry>;

  struct Verdict {
    EntryPointer entry;
    bool selected = false;
    std::string reason;
  };

  /// `noun` is what an entry is called in messages; `none_serves` is the error when none can.
  PriorityRegistry(std::string noun, ErrorCode none_serves)
      : noun_(std::move(noun)), none_serves_(none_serves) {}

  /// The handle may outlive the registry.
  [[nodiscard]] Registration add(Entry entry) {
    auto added = std::make_shared<const Entry>(std::move(entry));
    {
      const std::scoped_lock lock(state_->mutex);
      state_->entries.push_back(added);
    }
    return Registration(std::shared_ptr<void>(nullptr, [state = state_, added](void*) {
      const std::scoped_lock lock(state->mutex);
      std::erase(state->entries, added);
    }));
  }

  /// Highest priority first.
  std::vector<EntryPointer> entries() const {
    std::unique_lock lock(state_->mutex);
    std::vector<EntryPointer> sorted = state_->entries;
    lock.unlock();
    std::ranges::sort(sorted, [](const EntryPointer& a, const EntryPointer& b) {
      return std::tie(b->priority, a->name) < std::tie(a->priority, b->name);
    });
    return sorted;
  }

  /// The winner or, if `name` is given, that entry whatever its priority.
  EntryPointer select(const Request& request, std::string_view name = {}) const {
    const std::vector<Verdict> verdicts = explain(request, name);
    for (const Verdict& verdict : verdicts) {
      if (verdict.selected) {
        return verdict.entry;
      }
    }
    fail(none_serves_, "no {} can serve{}{}", noun_, verdicts.empty() ? "" : ": ",
         join(verdicts, [](const Verdict& verdict) {
           return fmt::format("{} ({})", verdict.entry->name, verdict.reason);
         }));
  }

  /// Every entry, with why it won or lost.
  std::vector<Verdict> explain(const Request& request, std::string_view name = {}) const {
    const std::vector<EntryPointer> all = entries();
    check_names(all, name);
    std::vector<Verdict> verdicts;
    EntryPointer winner;
    for (const EntryPointer& entry : all) {
      // Predicates run outside the lock, so they may use the registry themselves.
      if (Refusal refusal = entry->refusal ? entry->refusal(request) : Refusal()) {
        verdicts.push_back({entry, false, std::move(*refusal)});
      } else if (!name.empty()) {
        const bool named = entry->name == name;
        verdicts.push_back({entry, named, named ? "asked for by name" : "another was named"});
      } else if (!winner) {
        winner = entry;
        verdicts.push_back({entry, true, "the highest priority that can serve"});
      } else {
        TARE_CHECK(entry->priority != winner->priority,
                   "the {}s '{}' and '{}' tie at priority {}; change a priority or name one", noun_,
                   winner->name, entry->name, entry->priority);
        verdicts.push_back({entry, false, winner->name + " has a higher priority"});
      }
    }
    return verdicts;
  }

 private:
  struct State {
    Mutex mutex;
    std::vector<EntryPointer> entries;
  };

  void check_names(const std::vector<EntryPointer>& all, std::string_view wanted) const {
    for (auto entry = all.begin(); entry != all.end(); ++entry) {
      const auto twin = std::ranges::find(all.begin(), entry, (*entry)->name, &Entry::name);
      TARE_CHECK(twin == entry, "two {}s are named '{}', with priorities {} and {}", noun_,
                 (*entry)->name, (*twin)->priority, (*entry)->priority);
    }
    TARE_CHECK(wanted.empty() || std::ranges::find(all, wanted, &Entry::name) != all.end(),
               "no {} is named '{}'; there are: {}", noun_, wanted, join(all, &Entry::name));
  }

  std::string noun_;
  ErrorCode none_serves_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tare::internal
