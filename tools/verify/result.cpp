#include "tools/verify/result.h"

#include <algorithm>

#include "tools/formats/markup.h"

namespace tare::internal {
namespace {

int64_t error_count(std::span<const CaseResult> results) {
  return std::ranges::count_if(results,
                               [](const CaseResult& result) { return result.error.has_value(); });
}

int64_t failure_count(std::span<const CaseResult> results) {
  return std::ranges::count(results, false, &CaseResult::passed) - error_count(results);
}

Json as_json(const OutputComparison& output) {
  return {{"name", output.name},
          {"passed", output.passed},
          {"message", output.message},
          {"elements", output.element_count},
          {"failed", output.failed_count},
          {"worst_error", output.worst_error},
          {"worst_index", output.worst_index}};
}

Json as_json(const DetectionComparison& detections) {
  const auto or_none = [](const std::string& name) { return name.empty() ? Json() : Json(name); };
  return {{"boxes", detections.outputs.boxes},
          {"scores", or_none(detections.outputs.scores)},
          {"labels", or_none(detections.outputs.labels)},
          {"masks", or_none(detections.outputs.masks)},
          {"matched", detections.pairs.size()},
          {"missing", detections.missing},
          {"extra", detections.extra},
          {"forgiven", detections.forgiven_count}};
}

Json as_json(const Divergence& divergence) {
  constexpr std::array causes{"kernel", "rounding", "recorded", "change", "overflow"};
  return {{"node", divergence.node},
          {"op", divergence.op},
          {"cause", causes[static_cast<size_t>(divergence.cause)]},
          {"merged", divergence.merged},
          {"engine", divergence.engine},
          {"output", as_json(divergence.difference)},
          {"inputs", divergence.inputs}};
}

}  // namespace

std::string summary_of(std::span<const CaseResult> results) {
  const int64_t errors = error_count(results);
  return fmt::format("{} passed, {} failed{}",
                     std::ranges::count(results, true, &CaseResult::passed), failure_count(results),
                     errors > 0 ? fmt::format(", {} could not be checked", errors) : "");
}

std::string indented(std::string_view text) {
  std::string lines = "    ";
  for (const char letter : printable(text)) {
    lines += letter == '\n' ? "\n    " : std::string(1, letter);
  }
  return lines;
}

Json as_json(const CaseResult& result) {
  Json outputs = Json::array();
  for (const OutputComparison& output : result.comparison.outputs) {
    outputs.push_back(as_json(output));
  }
  const auto& detections = result.comparison.detections;
  const auto& divergence = result.diagnosis.divergence;
  return {{"name", result.name},
          {"passed", result.passed},
          {"message", result.message},
          {"checked", !result.error},
          {"outputs", outputs},
          {"detections", detections ? as_json(*detections) : Json()},
          {"first_divergence", divergence ? as_json(*divergence) : Json()},
          {"peak_bytes", or_null(result.peak_bytes)}};
}

std::string as_junit(std::span<const CaseResult> results) {
  std::string cases;
  double seconds = 0;
  for (const CaseResult& result : results) {
    const std::string text = escaped(result.message);
    const char* kind = result.error ? "error" : "failure";
    cases += fmt::format(
        "  <testcase classname=\"tare.verify\" name=\"{}\" time=\"{:.3f}\">\n    {}\n  "
        "</testcase>\n",
        escaped(result.name), result.seconds,
        result.passed ? fmt::format("<system-out>{}</system-out>", text)
                      : fmt::format("<{0} message=\"{1}\">{1}</{0}>", kind, text));
    seconds += result.seconds;
  }
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", results.size(),
                  failure_count(results), error_count(results), seconds);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n<testsuite name=\"tare "
      "verify\" {0}>\n{1}"
      "</testsuite>\n</testsuites>\n",
      counts, cases);
}

}  // namespace tare::internal
