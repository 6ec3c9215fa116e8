#include "tools/verify/diff.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/compare/elements.h"
#include "core/compare/outputs.h"
#include "core/device/host_memory.h"
#include "core/graph/ports.h"
#include "core/passes/check.h"
#include "core/run/replicas.h"
#include "core/tensor/floats.h"
#include "tools/verify/drift.h"

namespace tare::internal {
namespace {

/// So that a changed constant is laid at the node that uses it, and not at a Cast on the way.
void settle_constants(Model& model, const PassOptions& options) {
  check_model(model);
  legalise(model, options);
  mark_overrides(model, options);
  remove_identities(model);
  fold_constants(model, options.memory);
  remove_dead_code(model);
}

class Tracer {
 public:
  Tracer(const Model& model, const Findings& findings, const Pairing& pairing)
      : model_(model), findings_(findings), pairing_(pairing) {
    for_each_node(model.graph, [&](const Node& node) {
      for (const ValueId id : node.outputs) {
        producers_[id] = &node;
      }
    });
    producers_.erase(no_value);
  }

  /// The first difference that reaches one of those values. One that is made good again, as when a
  /// batch norm has moved into its convolution, is not where the exports part.
  std::optional<Findings::Failure> origin_of(std::vector<ValueId> wrong) const {
    const std::set<ValueId> tainted = ancestors(std::move(wrong), 1);
    const std::vector<Findings::Failure>& failures = findings_.failures();
    const auto first = std::ranges::find_if(failures, [&](const Findings::Failure& failure) {
      return tainted.contains(failure.value);
    });
    if (first == failures.end()) {
      return std::nullopt;
    }
    // A small change may exceed the tolerance only some way further on.
    const std::set<ValueId> affected = ancestors({first->value}, 0);
    const Change* cause = nullptr;
    for (const Change& change : pairing_.changes) {
      if (change.value != no_value && producers_.at(change.value) == first->visit.node) {
        return *first;
      }
      if (affected.contains(change.value) &&
          error_of(change) > (cause != nullptr ? error_of(*cause) : 0)) {
        cause = &change;
      }
    }
    if (cause == nullptr) {
      return *first;
    }
    const std::string text =
        fmt::format("it takes {:.2g} of its tolerance, which node '{}' then exceeds",
                    error_of(*cause), first->visit.node->name);
    return Findings::Failure{
        {producers_.at(cause->value)}, cause->value, {.name = cause->node, .message = text}};
  }

  const Node* producer_of(ValueId id) const {
    return producers_.contains(id) ? producers_.at(id) : nullptr;
  }

  /// The node whose result it rounds, if it does no more than that.
  const Node* before_roundings(const Node* node) const {
    const Node* earlier = only_rounds(model_, *node) || node->op == "tare.Reorder"
                              ? producer_of(node->inputs[0])
                              : nullptr;
    return earlier != nullptr ? before_roundings(earlier) : node;
  }

 private:
  double error_of(const Change& change) const {
    return findings_.error_of(change.value).value_or(0);
  }

  /// Goes back from `pending`, through values whose error is above `least` or is not known.
  std::set<ValueId> ancestors(std::vector<ValueId> pending, double least) const {
    std::set<ValueId> found(pending.begin(), pending.end());
    while (!pending.empty()) {
      const Node* producer = producer_of(pending.back());
      pending.pop_back();
      if (producer != nullptr) {
        for_each_use(*producer, [&](ValueId id) {
          if (findings_.error_of(id).value_or(INFINITY) > least && found.insert(id).second) {
            pending.push_back(id);
          }
        });
      }
    }
    return found;
  }

  const Model& model_;
  const Findings& findings_;
  const Pairing& pairing_;
  std::map<ValueId, const Node*> producers_;
};

/// By position in the newer model. With detections, rows may differ although every output passes.
std::vector<ValueId> wrong_outputs(const Comparison& comparison, const Model& newer,
                                   const std::vector<std::string>& names) {
  const bool rows_differ = comparison.detections && !(comparison.detections->missing.empty() &&
                                                      comparison.detections->extra.empty());
  std::vector<ValueId> wrong;
  for (size_t index = 0; index < names.size(); ++index) {
    const auto output =
        std::ranges::find(comparison.outputs, names[index], &OutputComparison::name);
    if ((output != comparison.outputs.end() && !output->passed) ||
        (rows_differ && names[index] == comparison.detections->outputs.boxes)) {
      wrong.push_back(newer.graph.outputs[index]);
    }
  }
  return wrong;
}

}  // namespace

ExportDiff diff_exports(Model older, Model newer, const TensorMap& inputs, ProgramOptions options,
                        const CompareOptions& comparing, bool traces) {
  const TensorFactory memory(host_memory({}, {}).allocator, Purpose::weights);
  const PassOptions passes{.memory = memory,
                           .device = options.session.device.kind,
                           .preferred_engines = options.preferred_engines};
  settle_constants(older, passes);
  settle_constants(newer, passes);
  ExportDiff diff{.pairing = pair_models(older, newer, memory)};
  const std::vector<ValueId>& older_of = diff.pairing.older_of;

  TensorMap newer_inputs;
  for (size_t index = 0; const int64_t position : pair_ports(older.inputs, newer.inputs)) {
    if (position >= 0 && inputs.contains(older.inputs[position].name)) {
      newer_inputs[newer.inputs[index].name] = in_type_of(placeholder(newer.inputs[index].type, {}),
                                                          inputs.at(older.inputs[position].name));
    }
    ++index;
  }
  std::vector<std::string> output_names;
  for (const int64_t position : pair_ports(older.outputs, newer.outputs)) {
    output_names.push_back(
        (position >= 0 ? older.outputs[position] : newer.outputs[output_names.size()]).name);
  }

  // One at a time, so that a limit that fits either one is enough.
  options.session.optimize = false;
  const auto load = [&](const Model& model, const TensorMap& tensors) {
    ProgramOptions own = options;
    own.session.expected_shapes = shapes_of(tensors);
    own.keeps_halves = true;
    if (&model == &older) {
      own.session.precision = DataType::float32;
      own.session.keep_float32.clear();
    }
    return Program(model, own);
  };
  const auto keep = [&](TensorMap& outputs, const std::string& name, const Tensor& tensor) {
    outputs[name] = memory.copy(tensor);
  };
  for (const auto& [name, tensor] : by_name(older, load(older, inputs).run(inputs))) {
    keep(diff.older_outputs, name, tensor);
  }
  for (size_t index = 0; const Tensor& tensor : load(newer, newer_inputs).run(newer_inputs)) {
    const std::string& name = output_names[index++];
    const bool is_halved = diff.older_outputs.contains(name) && is_half(tensor.type());
    keep(diff.newer_outputs, name,
         is_halved ? in_type_of(diff.older_outputs.at(name), tensor) : tensor);
  }
  diff.comparison = compare_outputs(diff.newer_outputs, diff.older_outputs, comparing, true);
  if (diff.comparison.passed && !traces && diff.pairing.roundings == 0 &&
      !is_half(options.session.precision)) {
    return diff;
  }

  const std::set<ValueId> wanted(older_of.begin(), older_of.end());
  TensorLog log;
  watch_run(load(older, inputs), inputs,
            {[&](const Visit& visit, ValueId id, const LiveTensor& live) {
              if (wanted.contains(id)) {
                log.add(id, visit.turn, live);
              }
            }});
  const Program program = load(newer, newer_inputs);
  Findings findings;
  watch_run(program, newer_inputs, {[&](const Visit& visit, ValueId id, const LiveTensor& live) {
              const Tensor expected =
                  id < std::ssize(older_of) ? log.find(older_of[id], visit.turn) : Tensor();
              if (is_present(expected)) {
                findings.add(
                    visit, id,
                    compare_elements(newer.values[id].name, live.copy_like(expected), expected,
                                     {comparing.tolerance, comparing.precision, true}));
              }
            }});
  diff.diagnosis.steps = findings.steps();
  diff.diagnosis.drift = measure_drift(older, log, program, newer_inputs, older_of);

  const Tracer tracer(program.model(), findings, diff.pairing);
  const std::vector<ValueId> wrong = wrong_outputs(diff.comparison, newer, output_names);
  std::optional<Findings::Failure> failure = tracer.origin_of(wrong);
  if (!failure && !wrong.empty() && tracer.producer_of(wrong.front()) != nullptr) {
    failure = {{tracer.producer_of(wrong.front())},
               wrong.front(),
               {.name = newer.values[wrong.front()].name,
                .message = "no tensor before the model's output differs from its counterpart"}};
  }
  if (failure) {
    failure->visit.node = tracer.before_roundings(failure->visit.node);
    diff.diagnosis.divergence =
        describe_divergence(Divergence::Cause::change, program.model(), *failure,
                            capture_inputs(program, newer_inputs, failure->visit));
  }
  return diff;
}

}  // namespace tare::internal
