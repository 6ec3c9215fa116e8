#include "core/plan/planner.h"

#include <algorithm>
#include <ranges>

#include "core/base/byte_size.h"
#include "core/base/machine.h"
#include "core/device/host_memory.h"
#include "core/graph/ports.h"
#include "core/passes/check.h"
#include "core/plan/max_batch.h"

namespace tare::internal {
namespace {

constexpr int most_threads = 1024;
constexpr uint64_t least_panel_bytes = 256 * kibibyte;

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
      delegate_(open_delegate(device_)),
      uses_graphs_(options.session.graphs && device_.kind != DeviceKind::cpu && !delegate_),
      may_trade_(options.session.fit),
      uses_arenas_(options.uses_arenas),
      threads_(threads ? std::move(threads) : start_threads(options.session.threads)),
      options_{{or_the_winner(std::move(transient)), Purpose::weights},
               device_.kind,
               options.preferred_engines,
               options.session.optimize} {
  TARE_CHECK_SUPPORTED(!may_trade_ || !delegate_,
                       "--fit cannot trade time for memory on {}, whose compiler lays out a run",
                       device_.name());
  options_.precision = {options.session.precision,
                        options.keeps_halves || traits_of(device_.kind).prefers_halves,
                        {options.session.keep_float32.begin(), options.session.keep_float32.end()}};
  check_precision(model_, options_.precision);
  if (!options.session.outputs.empty()) {
    // Before the check, so that an operator that only the others need may be one that tare lacks.
    choose_outputs(model_, options.session.outputs);
    remove_dead_code(model_);
  }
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

Planner::Choice Planner::try_out(const Request& request, const Measures& measures) const {
  return try_out(request, measures, [](const Fitting& fitting) { return fitting.as_it_is(); });
}

Planner::Choice Planner::try_out(const Request& request, const Measures& measures,
                                 FindFit find) const {
  PassOptions options = options_;
  options.lean = measures.lean;
  Choice choice{model_};
  ExpectedShapes shapes = request.values;
  if (measures.most) {
    cut_weights(choice.model, *measures.most);
    shapes.resize(model_.values.size());
    shapes.resize(choice.model.values.size());
    // Winograd's weights are up to four times as large.
    for (const ValueId id : weights_by_size(choice.model)) {
      const Constant& weight = *choice.model.constant(id);
      if (weight.shape.rank() == 4 && weight.byte_count() > measures.most->panel_bytes / 4) {
        options.lean.weights.insert(id);
      }
    }
  }
  specialise(choice.model, shapes, options);

  PlaceholderStore store(options.memory, device_);
  const Executable executable(choice.model, device_, store, *threads_, made_);
  const auto plan_with = [&](const Fit& fit) {
    try {
      // Without a Fit, a plan holds for an allocator that takes arenas, and bounds any other.
      const bool uses_arenas = uses_arenas_ || !measures.most;
      return plan_run(executable, request.inputs,
                      {.threads = *threads_,
                       .host_memory = options.memory,
                       .uses_arenas = uses_arenas,
                       .fit = fit,
                       .compiles_bounds = !request.may_fail});
    } catch (const Error& error) {
      if (!request.may_fail || error.code() == ErrorCode::internal) {
        throw;
      }
      return plan_of_weights(executable.weights.tally(device_, fit.streamed));
    }
  };
  Fitted fitted = find(Fitting(executable, plan_with));
  return {std::move(choice.model), executable.weights, std::move(fitted.plan),
          std::move(fitted.fit)};
}

Planner::Choice Planner::fit(const Request& request, std::optional<uint64_t> limit) const {
  Choice fastest = try_out(request, {});
  if (!limit || delegate_ || fastest.plan.total_bytes <= *limit) {
    return fastest;
  }
  Choice best = with_lean_nodes(request, *limit, fastest);
  if (may_trade_ && best.plan.total_bytes > *limit) {
    Choice traded = with_trades(request, *limit);
    if (traded.plan.total_bytes < best.plan.total_bytes) {
      best = std::move(traded);
    }
  }
  name_lean_nodes(fastest, best);
  return best;
}

// It starts again from the fastest engines, since to stream their weights costs less than to do
// without them.
Planner::Choice Planner::with_trades(const Request& request, uint64_t limit) const {
  const auto within = [limit](const Fitting& fitting) { return fitting.within(limit); };
  for (const bool is_lean : {false, true}) {
    for (const uint64_t parts : {3, 6, 16}) {
      const WeightSizes most{std::max(limit / 16, least_panel_bytes),
                             std::max(limit / parts, least_panel_bytes)};
      if (Choice trial = try_out(request, {{is_lean}, most}, within);
          trial.plan.total_bytes <= limit) {
        return trial;
      }
    }
  }
  return most_frugal(request);
}

Planner::Choice Planner::most_frugal(const Request& request) const {
  constexpr uint64_t most_panels = 512;
  uint64_t bytes = 0;
  for (const ValueId id : weights_by_size(model_)) {
    bytes += model_.constant(id)->byte_count();
  }
  const auto with_panels_of = [&](uint64_t panel_bytes) {
    return try_out(request, {{true}, WeightSizes{least_panel_bytes, panel_bytes}},
                   [](const Fitting& fitting) { return fitting.streaming_all(0); });
  };
  // The parts of a result and their whole are held at once, so panels can also cost more.
  Choice cut = with_panels_of(std::max(bytes / most_panels, least_panel_bytes));
  Choice uncut = with_panels_of(bytes);
  return std::move(cut.plan.total_bytes < uncut.plan.total_bytes ? cut : uncut);
}

uint64_t Planner::least_fit_bytes(const Request& request) const {
  if (delegate_) {
    return 0;
  }
  return std::min({most_frugal(request).plan.total_bytes, try_out(request, {}).plan.total_bytes,
                   try_out(request, {{true}}).plan.total_bytes});
}

Planner::Choice Planner::with_lean_nodes(const Request& request, uint64_t limit,
                                         const Choice& fastest) const {
  Choice best = try_out(request, {{.everywhere = true}});
  if (best.plan.total_bytes >= fastest.plan.total_bytes) {
    return fastest;
  }
  // Halves the number of lean weights between one that is too few and one that is enough.
  const std::vector<ValueId> weights = weights_by_size(model_);
  int64_t too_few = 0;
  for (int64_t enough = std::ssize(weights) + 1;
       best.plan.total_bytes <= limit && enough - too_few > 1;) {
    const int64_t count = (too_few + enough) / 2;
    Choice trial = try_out(request, {{.weights{weights.begin(), weights.begin() + count}}});
    if (trial.plan.total_bytes <= limit) {
      best = std::move(trial);
      enough = count;
    } else {
      too_few = count;
    }
  }
  return best;
}

Planner::Choice Planner::choose(const ShapeMap& expected, std::optional<uint64_t> limit) const {
  const Request request = request_for(expected, true);
  Choice choice = fit(request, limit);
  if (limit && choice.plan.total_bytes > *limit) {
    choice.plan.least_fit_bytes = may_trade_ ? choice.plan.total_bytes : least_fit_bytes(request);
  }
  return choice;
}

MemoryPlan Planner::plan(const ShapeMap& shapes, std::optional<uint64_t> limit,
                         std::vector<std::string>* listing) const {
  const Request request = request_for(all_input_shapes(model_, shapes), false);
  Choice choice = fit(request, limit);
  choice.plan.least_fit_bytes = std::min(least_fit_bytes(request), choice.plan.total_bytes);
  if (listing != nullptr) {
    PlaceholderStore store(options_.memory, device_);
    plan_run(Executable(std::move(choice.model), device_, store, *threads_), request.inputs,
             {*threads_, options_.memory, true, listing, uses_graphs_, choice.fit});
  }
  return std::move(choice.plan);
}

int64_t Planner::max_batch(const ShapeMap& shapes, int axis, uint64_t limit) const {
  return largest_batch(model_, shapes, axis, limit, [&](const ShapeMap& batch) {
    const Request request = request_for(batch, false);
    MemoryPlan plan = try_out(request, {}).plan;
    plan = plan.total_bytes <= limit ? plan : try_out(request, {{.everywhere = true}}).plan;
    return plan.total_bytes <= limit || !may_trade_ ? plan : most_frugal(request).plan;
  });
}

}  // namespace tare::internal
