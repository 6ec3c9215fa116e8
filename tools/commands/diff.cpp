// `tare diff`.
#include "tools/verify/diff.h"

#include <algorithm>

#include "core/device/host_memory.h"
#include "core/import/import.h"
#include "core/passes/check.h"
#include "tools/commands/commands.h"
#include "tools/commands/loaded_model.h"
#include "tools/formats/write_file.h"
#include "tools/verify/pictures.h"
#include "tools/verify/result.h"
#include "tools/verify/settings.h"

namespace tare::internal {
namespace {

/// Changes within nodes come first, since two exporters can differ in hundreds of added ones.
std::string describe_changes(const Pairing& pairing, bool in_full) {
  std::vector<Change> changes;
  for (const bool is_whole_node : {false, true}) {
    std::ranges::copy_if(pairing.changes, std::back_inserter(changes), [&](const Change& change) {
      return (change.kind == "added" || change.kind == "removed") == is_whole_node;
    });
  }
  const size_t shown = in_full ? changes.size() : std::min<size_t>(changes.size(), 20);
  std::string text =
      fmt::format("{} nodes paired by name and {} by structure; {} change{}", pairing.nodes_by_name,
                  pairing.nodes_by_structure, changes.size(), changes.size() == 1 ? "" : "s");
  if (pairing.roundings > 0) {
    text += fmt::format(", and {} nodes that only round", pairing.roundings);
  }
  for (const Change& change : std::span(changes).first(shown)) {
    text += fmt::format("\n  node '{}' ({}): {}", change.node, change.op, change.text);
  }
  return text + (shown < changes.size() ? "\n  --verbose lists the rest" : "");
}

}  // namespace

int diff_command(const Arguments& arguments) {
  const ProgramOptions options = configure_one(arguments);
  const Device device = options.session.device;
  Model older = import_model(arguments.model);
  Model newer = import_model(arguments.newer_model);
  require_operators(older);
  require_operators(newer);
  const TensorFactory memory(host_memory(device, arguments.allocator).allocator, Purpose::output);
  TensorMap inputs = read_requests(older, arguments, memory).front().tensors;
  add_seeded_inputs(older, arguments, memory, inputs);

  CompareOptions comparing = comparing_from(arguments.comparing);
  comparing.precision = options.session.precision;
  const ExportDiff diff = diff_exports(std::move(older), std::move(newer), inputs, options,
                                       comparing, !arguments.html.empty());
  CaseResult result{.name = arguments.model + " to " + arguments.newer_model,
                    .passed = diff.comparison.passed,
                    .message = diff.comparison.message,
                    .comparison = diff.comparison,
                    .diagnosis = diff.diagnosis};
  result.add_lines(diff.diagnosis.text());
  result.add_lines(describe_changes(diff.pairing, arguments.verbose));
  if (!arguments.html.empty()) {
    result.pictures =
        detections_as_html(inputs, diff.newer_outputs, diff.older_outputs, diff.comparison);
    write_file(arguments.html, {as_html("tare diff", {&result, 1})});
  }

  if (arguments.json) {
    const Json details = as_json(result);
    Json report{{"same", result.passed}, {"changes", Json::array()}, {"drift", Json::array()}};
    for (const char* key : {"first_divergence", "message", "outputs", "detections"}) {
      report[key] = details[key];
    }
    for (const Change& change : diff.pairing.changes) {
      report["changes"].push_back(
          {{"kind", change.kind}, {"node", change.node}, {"op", change.op}, {"text", change.text}});
    }
    for (const auto& [node, op, own_db, total_db] : diff.diagnosis.drift) {
      report["drift"].push_back(
          {{"node", node}, {"op", op}, {"own_db", own_db}, {"total_db", total_db}});
    }
    print_json(report);
  } else {
    fmt::print("{}\n{}\n", result.passed ? "the answers are the same" : "the answers differ",
               indented(result.message));
  }
  return result.passed ? 0 : answers_differ;
}

}  // namespace tare::internal
