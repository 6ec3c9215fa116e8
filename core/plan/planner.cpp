#include "core/plan/planner.h"

#include <algorithm>
#include <ranges>

#include "core/base/machine.h"
#include "core/device/host_memory.h"
#include "core/graph/ports.h"
#include "core/passes/check.h"
#include "core/plan/max_batch.h"

namespace tare::internal {
namespace {

constexpr int most_threads = 1024;

std::shared_ptr<Allocator> or_the_winner(std::shared_ptr<Allocator> allocator) {
  return allocator ? std::move(allocator) : host_memory({}, {}).allocator;
}

/// The largest first, since they gain most room and lose least speed by staying as they are.
std::vector<ValueId> weights_by_size(const Model& model) {
  std::set<ValueId> found;
  for_each_node(model.graph, [&](const Node& node) {
    if (model.constant(node.input(1))) {
      found.insert(node.input(1));
    }
  });
  std::vector<ValueId> weights(found.begin(), found.end());
  std::ranges::sort(weights, std::greater(),
                    [&](ValueId id) { return std::pair(model.constant(id)->byte_count(), -id); });
  return weights;
}

/// By node: its engine, and the most scratch that it takes.
auto methods_of(const Planner::Choice& choice) {
  std::map<std::string, std::pair<const Engine*, uint64_t>> methods;
  for_each_node(choice.model.graph,
                [&](const Node& node) { methods[node.name].first = node.engine.get(); });
  for (const PlannedTensor& tensor : choice.plan.tensors) {
    uint64_t& scratch = methods[tensor.node].second;
    scratch = std::max(scratch, tensor.name.empty() ? tensor.bytes : 0);
  }
  return methods;
}

void name_lean_nodes(const Planner::Choice& fastest, Planner::Choice& chosen) {
  auto before = methods_of(fastest);
  auto after = methods_of(chosen);
  for_each_node(chosen.model.graph, [&](const Node& node) {
    if (node.lean && before[node.name] != after[node.name]) {
      chosen.plan.lean_nodes.push_back(node.name);
    }
  });
}

}  // namespace

std::shared_ptr<ThreadPool> start_threads(int count) {
  TARE_CHECK(count >= 0 && count <= most_threads, "expected 0 to {} threads, but got {}",
             most_threads, count);
  return std::make_shared<ThreadPool>(count == 0 ? usable_cores() : count);
}

Planner::Planner(Model model, const ProgramOptions& options, std::shared_ptr<Allocator> allocator,
                 std::shared_ptr<Allocator> transient, std::shared_ptr<ThreadPool> threads)
    : model_(std::move(model)),
      device_(options.session.device),
      uses_graphs_(options.session.graphs && device_.kind != DeviceKind::cpu),
      threads_(threads ? std::move(threads) : start_threads(options.session.threads)),
      options_{{or_the_winner(std::move(transient)), Purpose::weights},
               device_.kind,
               options.preferred_engines,
               options.session.optimize} {
  load_backend(device_.kind);
  options_.precision = {options.session.precision,
                        options.keeps_halves || traits_of(device_.kind).prefers_halves,
                        {options.session.keep_float32.begin(), options.session.keep_float32.end()}};
  check_precision(model_, options_.precision);
  check_model(model_);
  check_shapes(model_, options.session.expected_shapes);

  const auto account = std::make_shared<Account>(std::nullopt, "the passes");
  PassOptions counted = options_;
  counted.memory = {std::make_shared<Limit>(or_the_winner(std::move(allocator)), account),
                    Purpose::weights};
  simplify(model_, counted);
  made_ = account->statistics();
}

// Engines and fusions depend on these, so they are read from the stages of a model without either.
Planner::Request Planner::request_for(const ShapeMap& shapes, bool may_fail) const {
  Model model = model_;
  PassOptions options = options_;
  options.optimize = false;
  specialise(model, ExpectedShapes(model.values.size()), options);
  PlaceholderStore store(options.memory, device_, most_known_elements);
  const Executable executable(std::move(model), device_, store, *threads_);
  const ShapeMap inputs = with_single_samples(model_, shapes);
  return {inputs, expected_shapes(executable, inputs, {*threads_, options.memory, false}),
          may_fail};
}

Planner::Choice Planner::try_out(const Request& request, const LeanNodes& lean) const {
  PassOptions options = options_;
  options.lean = lean;
  Choice choice{model_};
  specialise(choice.model, request.values, options);

  PlaceholderStore store(options.memory, device_);
  const Executable executable(choice.model, device_, store, *threads_, made_);
  choice.weights = executable.weights;
  try {
    choice.plan = plan_run(executable, request.inputs, {*threads_, options.memory});
  } catch (const Error&) {
    if (!request.may_fail) {
      throw;
    }
    const WeightTally weights = choice.weights.tally(device_);
    choice.plan = {.weights_bytes = weights.bytes,
                   .loading_bytes = weights.loading_bytes,
                   .total_bytes = std::max(weights.bytes, weights.loading_bytes),
                   .least_bytes = weights.loading_bytes,
                   .exact = false};
  }
  return choice;
}

Planner::Choice Planner::fit(const Request& request, std::optional<uint64_t> limit) const {
  Choice fastest = try_out(request, {});
  if (!limit || fastest.plan.total_bytes <= *limit) {
    return fastest;
  }
  Choice best = try_out(request, {.everywhere = true});
  if (best.plan.total_bytes >= fastest.plan.total_bytes) {
    return fastest;
  }
  // Halves the number of lean weights between one that is too few and one that is enough.
  const std::vector<ValueId> weights = weights_by_size(model_);
  int64_t too_few = 0;
  for (int64_t enough = std::ssize(weights) + 1;
       best.plan.total_bytes <= *limit && enough - too_few > 1;) {
    const int64_t count = (too_few + enough) / 2;
    Choice trial = try_out(request, {.weights{weights.begin(), weights.begin() + count}});
    if (trial.plan.total_bytes <= *limit) {
      best = std::move(trial);
      enough = count;
    } else {
      too_few = count;
    }
  }
  name_lean_nodes(fastest, best);
  return best;
}

Planner::Choice Planner::choose(const ShapeMap& expected, std::optional<uint64_t> limit) const {
  return fit(request_for(expected, true), limit);
}

MemoryPlan Planner::plan(const ShapeMap& shapes, std::optional<uint64_t> limit,
                         std::vector<std::string>* listing) const {
  const Request request = request_for(all_input_shapes(model_, shapes), false);
  Choice choice = fit(request, limit);
  if (listing != nullptr) {
    PlaceholderStore store(options_.memory, device_);
    plan_run(Executable(std::move(choice.model), device_, store, *threads_), request.inputs,
             {*threads_, options_.memory, true, listing, uses_graphs_});
  }
  return std::move(choice.plan);
}

int64_t Planner::max_batch(const ShapeMap& shapes, int axis, uint64_t limit) const {
  return largest_batch(model_, shapes, axis, limit, [&](const ShapeMap& batch) {
    const Request request = request_for(batch, false);
    const MemoryPlan fastest = try_out(request, {}).plan;
    return fastest.total_bytes <= limit ? fastest : try_out(request, {.everywhere = true}).plan;
  });
}

}  // namespace tare::internal
