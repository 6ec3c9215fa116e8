// Checks one data set and, if it fails, looks for the reason.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "tools/commands/arguments.h"
#include "tools/verify/result.h"
#include "tools/verify/short_list.h"

namespace tare::internal {

class Checker {
 public:
  /// It is an error if a device is missing, or a flag is malformed.
  explicit Checker(const Arguments& arguments);

  /// Only a failure of the device is thrown; any other error is part of the result.
  CaseResult check(const std::filesystem::path& data_set);

  /// Looks for nodes to keep in float32 with which these data sets of one case pass. Later checks
  /// of them keep those nodes. The result has the nodes that were kept already, too.
  std::optional<Names> find_float32(std::span<const std::filesystem::path> data_sets);
  /// The lists that have been tried for that.
  int trial_count() const { return trial_count_; }

  /// It is an error if a flag has named an output or a node that no case has.
  void expect_every_flag_used() const;

 private:
  class Job;

  const Arguments& arguments_;
  ProgramOptions options_;
  std::optional<Device> reference_;
  std::set<std::string> unused_names_;
  std::set<std::string> unused_nodes_;
  /// By the folder of a case.
  std::map<std::filesystem::path, Names> more_kept_;
  int trial_count_ = 0;
  std::shared_ptr<OpenDevice> open_;
  bool has_reduced_ = false;
  int passing_pictures_ = 0;
};

}  // namespace tare::internal
