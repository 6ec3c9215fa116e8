// Checks one data set and, if it fails, looks for the reason.
#pragma once

#include <filesystem>
#include <set>

#include "tools/commands/arguments.h"
#include "tools/verify/result.h"

namespace tare::internal {

class Checker {
 public:
  /// It is an error if a device is missing, or a flag is malformed.
  explicit Checker(const Arguments& arguments);

  /// Only a failure of the device is thrown; any other error is part of the result.
  CaseResult check(const std::filesystem::path& data_set);

  /// It is an error if a flag has named an output that no case has.
  void expect_every_flag_used() const;

 private:
  class Job;

  const Arguments& arguments_;
  ProgramOptions options_;
  std::optional<Device> reference_;
  std::set<std::string> unused_names_;
  std::shared_ptr<OpenDevice> open_;
  bool has_reduced_ = false;
  int passing_pictures_ = 0;
};

}  // namespace tare::internal
