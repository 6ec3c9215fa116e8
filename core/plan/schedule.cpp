#include "core/plan/schedule.h"

#include <algorithm>

#include "core/base/monotonic_table.h"

namespace tare::internal {
namespace {

/// A result up to this size is worth a download, if a shape is going to need one anyway.
constexpr int64_t most_elements_of_a_shape = 16;

bool can_run_on_either_side(const Model& model, const Node& node) {
  const auto is_row_major = [&](ValueId id) {
    return id == no_value || model.values[id].layout == Layout::row_major;
  };
  const bool takes_fusion = node.engine->accepts != 0;
  const bool writes_halves =
      std::ranges::any_of(node.outputs, [&](ValueId id) { return is_half(model, id); });
  return !takes_fusion && !node.engine->is_external &&
         !(node.engine->mixes_floats && writes_halves) &&
         std::ranges::all_of(node.inputs, is_row_major) &&
         std::ranges::all_of(node.outputs, is_row_major) && find_plain_engine(model, node);
}

Step make_step(const Model& model, const Node& node, WeightLoader& weights) {
  try {
    Step step{Operation(model, node, node.engine.get())};
    weights.prepare(step.operation);
    if (step.operation.is_on_device() && can_run_on_either_side(model, node)) {
      step.host_twin =
          std::make_unique<Operation>(model, node, select_plain_engine(model, node).get());
      weights.prepare_twin(*step.host_twin);
      step.decides_shape = step.operation.schema().shape_rule && node.has_output(0) &&
                           model.values[node.outputs[0]].decides_shape;
    }
    for (const Graph& body : node.bodies) {
      step.bodies.emplace_back(model, body, weights);
    }
    if (node.fusion.residual != no_value) {
      step.tail = std::make_unique<Schedule>(model, node.fusion.tail, weights);
    }
    return step;
  } catch (...) {
    rethrow_within(node.label());
  }
}

void find_reusable(Step& step) {
  const Node& node = step.node();
  const size_t leading =
      node.engine ? std::min(node.engine->in_place_inputs, node.inputs.size()) : 0;
  std::vector<ValueId> candidates(node.inputs.begin(),
                                  node.inputs.begin() + static_cast<int64_t>(leading));
  candidates.push_back(node.fusion.residual);
  std::erase(candidates, no_value);
  for (const ValueId id : candidates) {
    int uses = 0;
    for_each_use(node, [&](ValueId used) { uses += used == id ? 1 : 0; });
    if (uses == 1 && std::ranges::find(step.released, id) != step.released.end()) {
      step.reusable.push_back(id);
    }
  }
}

}  // namespace

bool Step::suits_the_host(Inputs inputs, std::span<const Tensor> outputs) const {
  if (!host_twin) {
    return false;
  }
  bool is_there_already = true;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs.has(index) && (operation.schema().input_flags(index) & is::shape_only) == 0) {
      if (inputs[index].element_count() > small_elements) {
        return false;
      }
      is_there_already = is_there_already && is_on_host(inputs[index]);
    }
  }
  return (is_there_already || decides_shape) &&
         std::ranges::all_of(outputs, [&](const Tensor& output) {
           return output.element_count() <=
                  (is_there_already ? small_elements : most_elements_of_a_shape);
         });
}

Schedule::Schedule(const Model& model, const Graph& source, WeightLoader& weights)
    : graph(&source), caches(find_caches(model, source)) {
  // Values of outer graphs are not this one's to release.
  MonotonicSet<ValueId> alive(source.nodes.size());
  alive.insert(source.inputs.begin(), source.inputs.end());
  steps.reserve(source.nodes.size());
  const std::vector<bool> follows = follows_a_cache(source, caches);
  for (const Node& node : source.nodes) {
    steps.push_back(make_step(model, node, weights));
    steps.back().follows_a_cache = follows[steps.size() - 1];
    alive.insert(node.outputs.begin(), node.outputs.end());
  }
  alive.erase(no_value);
  for (const ValueId id : source.outputs) {
    weights.load_output(id);
    if (alive.erase(id) > 0) {
      leftovers.push_back(id);
    }
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto release = [&](ValueId id) {
      if (alive.erase(id) > 0) {
        step->released.push_back(id);
      }
    };
    std::ranges::for_each(step->node().outputs, release);
    for_each_use(step->node(), release);
    find_reusable(*step);
  }
  leftovers.insert(leftovers.end(), alive.begin(), alive.end());
}

}  // namespace tare::internal
