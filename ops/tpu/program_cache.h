// The programs that were compiled last, by their text.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/base/fork.h"
#include "ops/tpu/client.h"

namespace tare::internal::tpu {

/// The sessions of all chips share one, so mirrored sessions compile each program once.
class ProgramCache {
 public:
  static constexpr size_t most_programs = 256;

  explicit ProgramCache(const Client& client) : client_(client) {}

  /// The result stays good after the cache has dropped it. A failure is not kept.
  CompiledProgram compiled(const std::string& text);
  void clear();

 private:
  struct Entry {
    std::string text;
    /// Held while it compiles, which is too long to hold off a fork.
    std::mutex compiling;
    CompiledProgram program;
  };
  using Entries = std::list<std::shared_ptr<Entry>>;

  std::shared_ptr<Entry> entry_for(const std::string& text);

  const Client& client_;
  Mutex mutex_;
  /// The latest to be used comes first.
  Entries entries_;
  std::unordered_map<std::string_view, Entries::iterator> by_text_;
};

}  // namespace tare::internal::tpu
