#include "tools/verify/locate.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <set>

#include "core/tensor/floats.h"
#include "tools/verify/overflow.h"

namespace tare::internal {
namespace {

/// It gives its input in another layout or precision, for the nodes after it.
bool is_copy(const Model& model, const Node& node) {
  return node.has_output(0) && node.input(0) != no_value &&
         model.values[node.outputs[0]].copy_of == node.inputs[0];
}

/// In the whole model, a node may have been given 16-bit floats before they were rounded.
void answer_anew(ReducedCase& reduced, Device device, std::optional<uint64_t> seed) {
  TensorMap inputs;
  for (const auto& [name, tensor] : reduced.inputs) {
    inputs[name] = tensor;
  }
  const std::vector<Tensor> answers =
      Program(reduced.model, {{.device = device, .optimize = false, .seed = seed}, {"plain"}})
          .run(inputs);
  for (size_t index = 0; index < answers.size(); ++index) {
    reduced.outputs[index].tensor = answers[index];
  }
}

/// For each value of the reference, the subject's own, or `no_value`. The file's values have the
/// same numbers in both. Those that the passes add go by name, since one side may take a node whole
/// that the other expands.
std::vector<ValueId> counterparts(const Model& file, const Model& reference, const Model& subject) {
  const auto first_added = static_cast<ValueId>(file.values.size());
  std::map<std::string_view, std::queue<ValueId>> by_name;
  for (ValueId id = first_added; id < std::ssize(subject.values); ++id) {
    by_name[subject.values[id].name].push(id);
  }
  std::vector<ValueId> ids(reference.values.size(), no_value);
  std::iota(ids.begin(), ids.begin() + first_added, 0);
  for (ValueId id = first_added; id < std::ssize(ids); ++id) {
    if (std::queue<ValueId>& namesakes = by_name[reference.values[id].name]; !namesakes.empty()) {
      ids[id] = namesakes.front();
      namesakes.pop();
    }
  }
  return ids;
}

class Locator {
 public:
  Locator(const Program& subject, const TensorMap& inputs, const Yardstick& yardstick)
      : subject_(subject), inputs_(inputs), yardstick_(yardstick) {
    for_each_node(subject.model().graph, [&](const Node& node) {
      if (node.engine && !is_copy(subject.model(), node)) {
        for (const ValueId id : node.outputs) {
          wanted_.insert(original_of(id));
        }
      }
    });
    wanted_.erase(no_value);
  }

  Location run(const Model& model, const Program& reference) && {
    const std::vector<ValueId> own_id = counterparts(model, reference.model(), subject_.model());
    watch_run(reference, inputs_, {[&](const Visit& visit, ValueId id, const LiveTensor& live) {
                if (wanted_.contains(own_id[id])) {
                  log_.add(own_id[id], visit.turn, live);
                }
              }});
    if (std::optional<Divergence> overflow = find_overflow(model, subject_, inputs_, log_)) {
      return {{.divergence = std::move(overflow), .steps = watch(false).steps()}};
    }
    const Findings gathered = watch(false);
    const Findings own = watch(true);

    Location location{{.steps = gathered.steps(&own)}};
    const bool is_kernel = !own.failures().empty();
    if (!is_kernel && gathered.failures().empty()) {
      return location;
    }
    const Findings::Failure& failure = (is_kernel ? own : gathered).failures().front();
    Findings ignored;
    const CapturedInputs captured =
        capture_inputs(subject_, inputs_, failure.visit, judge(true, ignored));
    location.diagnosis.divergence =
        describe_divergence(is_kernel ? Divergence::Cause::kernel : Divergence::Cause::rounding,
                            subject_.model(), failure, captured);
    location.reduced = is_as_in_the_file(model, *failure.visit.node, captured)
                           ? reduce(model, reference.model(), failure.visit, captured)
                           : reduce_whole_node(model, reference, failure.visit);
    return location;
  }

 private:
  ValueId original_of(ValueId id) const { return subject_.model().original_of(id); }

  /// With `corrects`, each result is then replaced by the reference's, so that every step starts
  /// from the reference's inputs.
  Watcher::Callback judge(bool corrects, Findings& findings) const {
    return [this, corrects, &findings](const Visit& visit, ValueId id, const LiveTensor& live) {
      const Node& node = *visit.node;
      // A value from outside a loop is reordered in each of its turns, but was made only once.
      const bool is_comparable =
          node.engine && (!is_copy(subject_.model(), node) || visit.turn == 0);
      const Tensor expected = is_comparable ? log_.find(original_of(id), visit.turn) : Tensor();
      if (!is_present(expected)) {
        return;
      }
      // One step's own rounding may pass a tolerance that was meant for float32.
      const Yardstick yardstick = corrects && is_half(yardstick_.precision)
                                      ? Yardstick{{}, yardstick_.precision}
                                      : yardstick_;
      OutputComparison comparison = compare_elements(subject_.model().values[id].name,
                                                     live.copy_like(expected), expected, yardstick);
      if (corrects && comparison.worst_share > 0 && node.bodies.empty() &&
          expected.shape() == live.tensor().shape()) {
        live.overwrite(expected);
      }
      findings.add(visit, id, std::move(comparison));
    };
  }

  Findings watch(bool corrects) const {
    Findings findings;
    try {
      watch_run(subject_, inputs_, {judge(corrects, findings)});
    } catch (const Error&) {
      if (findings.failures().empty()) {
        throw;  // Otherwise it is what comes of the fault.
      }
    }
    return findings;
  }

  /// False for a step that an expansion, or the widening of 16-bit floats, has had a part in.
  bool is_as_in_the_file(const Model& model, const Node& node,
                         const CapturedInputs& captured) const {
    const auto is_new = [&](ValueId id) { return original_of(id) >= std::ssize(model.values); };
    return node.part_of.empty() && std::ranges::none_of(node.outputs, is_new) &&
           std::ranges::none_of(captured, [&](const auto& item) {
             return is_new(item.first) &&
                    !is_present(subject_.executable().constants.tensors[original_of(item.first)]);
           });
  }

  /// The file's node that the step is part of, with what the reference gives it and makes of that.
  std::optional<ReducedCase> reduce_whole_node(const Model& model, const Program& reference,
                                               const Visit& visit) const {
    const Node* whole = nullptr;
    for_each_node(model.graph, [&](const Node& node) {
      whole = whole == nullptr && node.name == visit.node->name ? &node : whole;
    });
    if (whole == nullptr) {
      return std::nullopt;
    }
    std::map<ValueId, Tensor> inputs;
    std::map<ValueId, Tensor> outputs;
    const auto keep = [&](const Visit& now, ValueId id, const LiveTensor& live) {
      if (now.turn > visit.turn || model.values.size() <= static_cast<size_t>(id) ||
          model.constant(id)) {
        return;
      }
      if (std::ranges::count(whole->inputs, id) > 0 && has_values(live.tensor())) {
        inputs[id] = live.copy();
      } else if (std::ranges::count(whole->outputs, id) > 0 && has_values(live.tensor())) {
        outputs[id] = live.copy();
      }
    };
    watch_run(reference, inputs_, {keep, keep});
    std::optional<ReducedCase> reduced =
        outputs.empty() ? std::nullopt : cut_out(model, inputs, outputs);
    if (reduced) {
      answer_anew(*reduced, reference.device(), reference.seed());
    }
    return reduced;
  }

  std::optional<ReducedCase> reduce(const Model& model, const Model& reference, const Visit& visit,
                                    const CapturedInputs& captured) const {
    if (!visit.node->bodies.empty() || is_copy(subject_.model(), *visit.node)) {
      return std::nullopt;
    }
    std::map<ValueId, Tensor> inputs;
    for (const auto& [id, tensor] : captured) {
      if (!is_present(subject_.executable().constants.tensors[original_of(id)])) {
        inputs[original_of(id)] =
            in_type_of(placeholder(reference.values[original_of(id)].type, {}), tensor);
      }
    }
    std::map<ValueId, Tensor> outputs;
    for (const ValueId id : visit.node->outputs) {
      if (const Tensor expected = log_.find(original_of(id), visit.turn); is_present(expected)) {
        outputs[original_of(id)] = expected;
      }
    }
    return cut_out(model, inputs, outputs);
  }

  const Program& subject_;
  const TensorMap& inputs_;
  const Yardstick& yardstick_;
  std::set<ValueId> wanted_;
  TensorLog log_;
};

ValueId value_called(const Model& model, const std::string& name) {
  ValueId by_value = no_value;
  ValueId by_node = no_value;
  for_each_node(model.graph, [&](const Node& node) {
    for (const ValueId id : node.outputs) {
      by_value =
          id != no_value && !is_copy(model, node) && model.values[id].name == name ? id : by_value;
    }
    if (!is_copy(model, node) && node.has_output(0) &&
        (node.name == name || (name.ends_with('/') && node.name.starts_with(name)))) {
      by_node = node.outputs[0];
    }
  });
  TARE_CHECK(by_value != no_value || by_node != no_value,
             "the case holds an intermediate tensor '{}', but no value, node or scope of the model "
             "has that name",
             name);
  return by_value != no_value ? by_value : by_node;
}

}  // namespace

Location locate_fault(const Model& model, const Program& subject, const Program& reference,
                      const TensorMap& inputs, const Yardstick& yardstick) {
  return Locator(subject, inputs, yardstick).run(model, reference);
}

Diagnosis check_intermediates(const Program& program, const TensorMap& inputs,
                              std::span<const NamedTensor> recorded, const Yardstick& yardstick) {
  std::multimap<ValueId, const NamedTensor*> wanted;
  for (const NamedTensor& tensor : recorded) {
    wanted.emplace(value_called(program.model(), tensor.name), &tensor);
  }
  Findings findings;
  watch_run(program, inputs, {[&](const Visit& visit, ValueId id, const LiveTensor& live) {
              for (auto [at, end] = wanted.equal_range(id); at != end && visit.turn == 0; ++at) {
                findings.add(visit, id,
                             compare_elements(at->second->name, live.copy_like(at->second->tensor),
                                              at->second->tensor, yardstick));
              }
            }});

  Diagnosis diagnosis{.steps = findings.steps()};
  if (!findings.failures().empty()) {
    const Findings::Failure& failure = findings.failures().front();
    diagnosis.divergence =
        describe_divergence(Divergence::Cause::recorded, program.model(), failure,
                            capture_inputs(program, inputs, failure.visit));
    const auto first =
        std::ranges::find_if(diagnosis.steps, [](const StepError& step) { return step.error > 1; });
    if (first != diagnosis.steps.begin()) {
      diagnosis.notes.push_back(fmt::format(
          "the last recorded tensor that agrees is that of node '{}'", std::prev(first)->node));
    }
  }
  const auto reached = std::ranges::count_if(
      wanted, [&](const auto& item) { return findings.error_of(item.first).has_value(); });
  if (!diagnosis.divergence) {
    diagnosis.notes.push_back(fmt::format(
        "{} intermediate tensors agree{}", reached,
        reached < std::ssize(wanted) ? "; the others lie in branches that were not taken" : ""));
  }
  return diagnosis;
}

}  // namespace tare::internal
