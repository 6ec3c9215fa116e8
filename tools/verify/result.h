// What checking one data set came to, and the reports that are made of it.
#pragma once

#include <span>
#include <string>

#include "tools/commands/json_output.h"
#include "tools/verify/diagnosis.h"

namespace tare::internal {

struct CaseResult {
  std::string name;
  bool passed = false;
  /// Set if it could not be checked.
  std::optional<ErrorCode> error;
  /// All that there is to say, in lines.
  std::string message;
  double seconds = 0;
  Comparison comparison;
  Diagnosis diagnosis;
  std::optional<uint64_t> peak_bytes;
  /// HTML that shows both sides' detections, if it was asked for and there are any.
  std::string pictures;

  void add_lines(const std::string& lines) {
    message += (message.empty() || lines.empty() ? "" : "\n") + lines;
  }
  const char* verdict() const {
    if (error) {
      return "ERROR";
    }
    return passed ? "ok" : "FAILED";
  }
};

/// As in "3 passed, 1 failed".
std::string summary_of(std::span<const CaseResult> results);
/// Printable, with every line moved in, so that none can pass for a verdict.
std::string indented(std::string_view text);

Json as_json(const CaseResult& result);
std::string as_junit(std::span<const CaseResult> results);
/// One page that needs no other file, and has no script.
std::string as_html(std::string_view title, std::span<const CaseResult> results);

}  // namespace tare::internal
