#include "tools/verify/diagnosis.h"

#include <algorithm>

#include "core/base/join.h"
#include "core/compare/elements.h"

namespace tare::internal {
namespace {

const char* verdict_on(Divergence::Cause cause) {
  switch (cause) {
    case Divergence::Cause::kernel:
      return "it differs even on the reference's inputs, so its kernel is wrong";
    case Divergence::Cause::rounding:
      return "every step is right on the reference's inputs, so this is rounding that has gathered";
    case Divergence::Cause::recorded:
      return "it is the first to differ from the intermediate tensors of the case";
    case Divergence::Cause::overflow:
      return "it is the first to overflow its 16 bits";
    default:
      return "it is where the two exports part";
  }
}

}  // namespace

std::string Diagnosis::text() const {
  std::vector<std::string> lines;
  if (divergence) {
    const auto& [cause, node, op, merged, engine, turn, difference, inputs] = *divergence;
    lines.push_back(fmt::format("first divergence: node '{}' ({}){}{}", node, op,
                                cause == Divergence::Cause::kernel ? ", engine " + engine : "",
                                turn > 0 ? fmt::format(", in turn {} of its loop", turn + 1) : ""));
    if (!merged.empty()) {
      lines.push_back("  merged with " + join(merged));
    }
    lines.push_back(std::string("  ") + verdict_on(cause));
    lines.push_back(fmt::format("  output '{}': {}", difference.name, difference.message));
    std::ranges::transform(inputs, std::back_inserter(lines),
                           [](const std::string& input) { return "  input " + input; });
  }
  constexpr size_t most_shown = 5;
  lines.insert(lines.end(), drift.empty() ? 0 : 1,
               "the nodes that add most error of their own, as signal over noise:");
  for (const auto& [node, op, own_db, total_db] :
       std::span(drift).first(std::min(drift.size(), most_shown))) {
    lines.push_back(fmt::format("  {:5.1f} dB, and {:5.1f} dB with all before it: node '{}' ({})",
                                own_db, total_db, node, op));
  }
  lines.insert(lines.end(), notes.begin(), notes.end());
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + line;
  }
  return text;
}

void Findings::add(const Visit& visit, ValueId value, OutputComparison comparison) {
  const double error = comparison.worst_share;
  if (!comparison.passed && error_of(value).value_or(0) <= 1) {
    failures_.push_back({visit, value, std::move(comparison)});
  }
  if (!by_node_.contains(visit.node)) {
    order_.push_back(visit.node);
  }
  by_node_[visit.node] = std::max(by_node_[visit.node], error);
  by_value_[value] = std::max(by_value_[value], error);
}

std::optional<double> Findings::error_of(ValueId value) const {
  return by_value_.contains(value) ? std::optional(by_value_.at(value)) : std::nullopt;
}

std::optional<double> Findings::error_of(const Node& node) const {
  return by_node_.contains(&node) ? std::optional(by_node_.at(&node)) : std::nullopt;
}

std::vector<StepError> Findings::steps(const Findings* own) const {
  std::vector<StepError> errors;
  errors.reserve(order_.size());
  for (const Node* node : order_) {
    errors.push_back({node->name, node->op, by_node_.at(node),
                      own != nullptr ? own->error_of(*node) : std::nullopt});
  }
  return errors;
}

const std::string& op_to_report(const Node& node) {
  return node.op == "Cast" && !node.part_of.empty() ? node.part_of : node.op;
}

CapturedInputs capture_inputs(const Program& program, const TensorMap& inputs, const Visit& visit,
                              const Watcher::Callback& on_output) {
  CapturedInputs captured;
  const auto on_input = [&](const Visit& now, ValueId id, const LiveTensor& live) {
    if (now == visit) {
      captured.emplace_back(id, live.copy());
    }
  };
  try {
    watch_run(program, inputs, {on_output, on_input});
  } catch (const Error&) {
    if (captured.empty()) {
      throw;  // Otherwise it is what comes of the fault.
    }
  }
  return captured;
}

Divergence describe_divergence(Divergence::Cause cause, const Model& model,
                               const Findings::Failure& failure, const CapturedInputs& inputs) {
  const Node& node = *failure.visit.node;
  Divergence divergence{cause,
                        node.name,
                        op_to_report(node),
                        node.absorbed,
                        node.engine ? node.engine->name : "view",
                        failure.visit.turn,
                        failure.difference};
  for (const auto& [id, tensor] : inputs) {
    divergence.inputs.push_back(
        fmt::format("'{}': {}", model.values[id].name, statistics_of(tensor)));
  }
  return divergence;
}

}  // namespace tare::internal
