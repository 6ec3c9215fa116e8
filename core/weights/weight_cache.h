// A weight file that outlasts its session, in a folder that the user names.
#pragma once

#include <filesystem>

#include "core/graph/model.h"
#include "core/weights/weight_file.h"

namespace tare::internal {

/// Its name follows from the model's content, the engines and the processor. Its header repeats
/// that, with the build of tare and a hash of the rest, and it is used only if all of those agree.
class WeightCache {
 public:
  /// Gives `file` the sound one of the folder, or else a new one to fill. In that case others who
  /// would fill one wait until this object is gone, so that processes end up with the same pages.
  /// `model` has been through the passes.
  WeightCache(const std::filesystem::path& folder, const Model& model, const WeightList& list,
              Device device, WeightFile& file, ThreadPool& threads);
  WeightCache(const WeightCache&) = delete;
  WeightCache& operator=(const WeightCache&) = delete;
  ~WeightCache() = default;

  /// Gives a new file its name, once every weight is in it.
  void commit();

 private:
  bool try_to_open();
  std::string header_for(const File& file) const;

  std::filesystem::path path_;
  std::string key_;
  WeightFile& file_;
  ThreadPool& threads_;
  /// Holds the lock on the folder, and removes a file that was never finished. Null for a sound
  /// file.
  std::shared_ptr<void> filling_;
};

}  // namespace tare::internal
