// A case's optional tare.toml, and the flags that go before it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tare/compare.h"
#include "tools/commands/arguments.h"

namespace tare::internal {

inline constexpr const char* settings_name = "tare.toml";

/// What one data set took when it was recorded.
struct RecordedMemory {
  std::string data_set;
  /// "cpu" or "cuda".
  std::string device;
  /// Each thread has scratch of its own.
  int threads = 0;
  uint64_t peak_bytes = 0;
};

struct Settings {
  CompareOptions comparing;
  std::vector<RecordedMemory> memory;
  DataType precision = DataType::float32;
  std::vector<std::string> keep_float32;
};

/// The defaults if the folder has no such file. A key that tare does not know is an error.
Settings read_settings(const std::filesystem::path& folder);

/// Gives `session` the precision and the kept nodes of the settings, where no flag has named any.
void choose_precision(const Settings& settings, const Arguments& flags, SessionOptions& session);

/// The text of a file with these figures, of which there is at least one, and with the session's
/// precision. The other settings and the comments are those that `folder` has.
std::string settings_with(const std::vector<RecordedMemory>& memory, const SessionOptions& session,
                          const std::filesystem::path& folder);

/// What the flags say.
CompareOptions comparing_from(const CompareArguments& flags);

/// `settings` with all that the flags say put over it. Tolerances for outputs that are not among
/// `outputs` are left out, since they may be meant for another case.
CompareOptions overridden(CompareOptions settings, const CompareArguments& flags,
                          std::span<const Port> outputs);

}  // namespace tare::internal
