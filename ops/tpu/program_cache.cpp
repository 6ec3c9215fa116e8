#include "ops/tpu/program_cache.h"

namespace tare::internal::tpu {

CompiledProgram ProgramCache::compiled(const std::string& text) {
  const std::shared_ptr<Entry> entry = entry_for(text);
  const std::scoped_lock lock(entry->compiling);
  if (!entry->program.executable) {
    entry->program = client_.compile(text);
  }
  return entry->program;
}

std::shared_ptr<ProgramCache::Entry> ProgramCache::entry_for(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_text_.find(text); found != by_text_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front();
  }
  // All that can fail comes before the entry is linked in.
  Entries added{std::make_shared<Entry>()};
  added.front()->text = text;
  by_text_.emplace(added.front()->text, added.begin());
  entries_.splice(entries_.begin(), added);
  if (entries_.size() > most_programs) {
    by_text_.erase(entries_.back()->text);
    entries_.pop_back();
  }
  return entries_.front();
}

void ProgramCache::clear() {
  const std::scoped_lock lock(mutex_);
  by_text_.clear();
  entries_.clear();
}

}  // namespace tare::internal::tpu
