#include "core/plan/run_values.h"

#include <utility>

namespace tare::internal {

const Tensor& RunValues::operator[](const Reference& reference) const {
  using enum Reference::Place;
  const ValueId id = reference.value;
  switch (reference.place) {
    case arena:
      return arena_;
    case scratch:
      return scratch_;
    case value:
      return entries_[id] ? entries_[id]->tensor : absent_;
    case mirror:
      return entries_[id] ? entries_[id]->mirror : absent_;
    case weight:
      return executable_.constants.tensors[id];
    case weight_mirror:
      return executable_.constants.mirrors[id];
    default:
      return absent_;
  }
}

void RunValues::hold(const Reference& reference, Tensor block) {
  using enum Reference::Place;
  if (reference.place == value) {
    set(reference.value, std::move(block));
  } else if (reference.place == mirror) {
    entry(reference.value).mirror = std::move(block);
  } else {
    (reference.place == arena ? arena_ : scratch_) = std::move(block);
  }
}

void RunValues::release(const Reference& reference) {
  if (reference.place != Reference::Place::value) {
    hold(reference, {});
  } else if (const auto& held = entries_[reference.value]) {
    *held = {};
  }
}

void RunValues::set(ValueId id, Tensor tensor, bool is_known) {
  Entry& held = entry(id);
  held.tensor = std::move(tensor);
  held.is_known = is_known;
}

void RunValues::set_default(size_t input) {
  const Tensor& fallback = executable_.defaults[input];
  set(executable_.model.graph.inputs[input], fallback,
      is_on_host(fallback) && has_values(fallback) &&
          fallback.element_count() <= most_known_elements);
}

const Tensor* RunValues::find_on_host(ValueId id) const {
  if (!entries_[id]) {
    return nullptr;
  }
  const Entry& held = *entries_[id];
  const Tensor& on_host = is_on_host(held.tensor) ? held.tensor : held.mirror;
  return has_values(on_host) ? &on_host : nullptr;
}

void RunValues::set_outputs(const Node& node, std::span<Tensor> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.has_output(index)) {
      set(node.outputs[index], std::move(outputs[index]));
    }
  }
}

void RunValues::give_inputs(const Schedule& schedule, std::vector<Tensor> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    set(schedule.graph->inputs[index], std::move(inputs[index]));
  }
}

std::vector<Tensor> RunValues::take_outputs(const Schedule& schedule) {
  std::vector<Tensor> outputs;
  outputs.reserve(schedule.graph->outputs.size());
  for (const ValueId id : schedule.graph->outputs) {
    const Tensor& constant = executable_.constants.tensors[id];
    outputs.push_back(is_present(constant) ? constant : (*this)[{Reference::Place::value, id}]);
  }
  for (const ValueId id : schedule.leftovers) {
    release({Reference::Place::value, id});
  }
  return outputs;
}

RunValues::Entry& RunValues::entry(ValueId id) {
  if (!entries_[id]) {
    entries_[id] = std::make_unique<Entry>();
  }
  return *entries_[id];
}

}  // namespace tare::internal
