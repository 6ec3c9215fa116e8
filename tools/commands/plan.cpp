// `tare plan`.
#include <algorithm>

#include "core/base/byte_size.h"
#include "core/base/join.h"
#include "core/device/host_memory.h"
#include "core/import/import.h"
#include "core/passes/check.h"
#include "core/plan/max_batch.h"
#include "tools/commands/commands.h"
#include "tools/commands/json_output.h"
#include "tools/commands/loaded_model.h"
#include "tools/commands/plan_picture.h"
#include "tools/commands/profiler.h"
#include "tools/formats/markup.h"
#include "tools/formats/write_file.h"

namespace tare::internal {
namespace {

struct PlanFindings {
  MemoryPlan plan;
  std::optional<uint64_t> limit;
  std::optional<int64_t> max_batch;
  /// The plan's total then comes from this run.
  std::optional<uint64_t> measured_bytes;
  /// By node: the most that a run on the sample held beside its weights and inputs.
  std::map<std::string, uint64_t> held;
  /// Empty without --steps.
  std::vector<std::string> steps;
};

/// A GPU is looked for only if a share of it, or its free memory, is what counts.
std::optional<uint64_t> limit_of(const Arguments& arguments, Device device) {
  const std::string& text = arguments.memory_limit;
  if (text.empty()) {
    return arguments.max_batch ? std::optional(usable_bytes(device, {})) : std::nullopt;
  }
  const bool is_a_share = text.find('%') != std::string::npos;
  return usable_bytes(device, parse_bytes(text, is_a_share ? device_info(device).total_bytes : 0));
}

void measure(const Arguments& arguments, Device device, PlanFindings& findings) {
  try {
    device_info(device);
  } catch (const Error& error) {
    fmt::print(stderr, "tare: the sample is not run: {}\n", error.what());
    return;
  }
  const LoadedModel loaded(arguments, MissingInputs::seed);
  const SessionMemory& memory = loaded.program().memory();
  if (!findings.plan.exact) {
    loaded.run();
    findings.measured_bytes = loaded.memory().peak_bytes;
    findings.plan.total_bytes =
        memory.device() == nullptr
            ? *findings.measured_bytes
            : in_whole_pages(memory.upstream_statistics().peak_bytes, device);
  }
  if (!arguments.svg.empty()) {
    Profiler profiler(memory);
    loaded.probe({.observer = &profiler});
    // A GPU's inputs are uploaded into memory of the run's own.
    findings.held =
        profiler.held_by_node(device.kind == DeviceKind::cpu ? 0 : findings.plan.inputs_bytes);
  }
}

PlanFindings find(const Arguments& arguments, Device device) {
  PlanFindings findings{.limit = limit_of(arguments, device)};
  Model model = import_model(arguments.model);
  require_operators(model);
  const TensorFactory memory(host_memory({}, {}).allocator, Purpose::output);
  ShapeMap shapes = read_input_shapes(model, arguments, memory);
  ProgramOptions options = program_options(arguments);
  options.session.device = device;

  const Planner planner(std::move(model), options);
  if (arguments.max_batch) {
    const int axis = arguments.batch_axis.value_or(0);
    findings.max_batch = planner.max_batch(shapes, axis, findings.limit.value_or(0));
    shapes = with_batch(planner.model(), shapes, axis, std::max<int64_t>(*findings.max_batch, 1));
  }
  findings.plan = planner.plan(shapes, findings.limit, arguments.steps ? &findings.steps : nullptr);
  return findings;
}

std::vector<PlannedTensor> alive_at_peak(const MemoryPlan& plan) {
  std::vector<PlannedTensor> alive = plan.tensors;
  std::erase_if(alive, [&](const PlannedTensor& tensor) {
    return tensor.first_step > plan.peak_step || tensor.last_step < plan.peak_step;
  });
  std::ranges::sort(alive, std::greater(), [](const PlannedTensor& tensor) {
    return std::pair(tensor.bytes, -tensor.first_step);
  });
  return alive;
}

void print_nodes(std::string_view heading, std::span<const std::string> nodes) {
  constexpr size_t shown = 4;
  if (!nodes.empty()) {
    fmt::print("{}: {}{}\n", heading, printable(join(nodes.first(std::min(nodes.size(), shown)))),
               nodes.size() > shown ? fmt::format(" and {} more", nodes.size() - shown) : "");
  }
}

void print_findings(const PlanFindings& findings, Device device) {
  const MemoryPlan& plan = findings.plan;
  for (const std::string& line : findings.steps) {
    fmt::print("{}\n", printable(line));
  }
  fmt::print("{}", findings.steps.empty() ? "" : "\n");
  if (findings.max_batch) {
    fmt::print("max batch    {} in {}\n", *findings.max_batch,
               format_bytes(findings.limit.value_or(0)));
  }
  fmt::print("weights      {}", format_bytes(plan.weights_bytes));
  if (plan.loading_bytes > plan.weights_bytes) {
    fmt::print(" ({} at the peak of loading)", format_bytes(plan.loading_bytes));
  }
  if (plan.streamed_bytes > 0) {
    fmt::print("\nstreamed     {} more of weights", format_bytes(plan.streamed_bytes));
  }
  fmt::print("\ninputs       {}\narena        {} (the lower bound is {})\n",
             format_bytes(plan.inputs_bytes), format_bytes(plan.arena_bytes),
             format_bytes(plan.lower_bound_bytes));
  fmt::print("total        {} on {}{}\n", format_bytes(plan.total_bytes), device.name(),
             findings.measured_bytes ? ", measured on the sample" : "");
  if (is_delegate(device)) {
    fmt::print("the arena is the compiler's figure for the largest program, with its inputs\n");
  } else {
    fmt::print("with --fit   {} at the least\n", format_bytes(plan.least_fit_bytes));
  }
  if (!plan.exact) {
    fmt::print(
        "\nnot exact, since data decides some sizes; any input of this shape takes at least {}\n",
        format_bytes(plan.least_bytes));
    print_nodes("taken at their largest", plan.bounded_nodes);
    print_nodes("left out, with all that follows", plan.unbounded_nodes);
    fmt::print("{}", findings.measured_bytes ? "" : "give a sample input for a measured total\n");
  }
  print_nodes("\nlean, to fit the limit", plan.lean_nodes);
  print_nodes("\nin bands", plan.banded_nodes);

  constexpr size_t shown = 10;
  const std::vector<PlannedTensor> alive = alive_at_peak(plan);
  fmt::print("\nalive at the peak, at node {}:\n", printable(plan.peak_node));
  for (const PlannedTensor& tensor : std::span(alive).first(std::min(alive.size(), shown))) {
    fmt::print("{:>11}  {}\n", format_bytes(tensor.bytes),
               tensor.name.empty() ? "(scratch)" : printable(tensor.name));
  }
  if (alive.size() > shown) {
    fmt::print("{:>11}  and {} smaller ones\n", "", alive.size() - shown);
  }
}

Json as_json(const PlanFindings& findings) {
  const MemoryPlan& plan = findings.plan;
  Json alive = Json::array();
  for (const PlannedTensor& tensor : alive_at_peak(plan)) {
    alive.push_back({{"name", tensor.name}, {"node", tensor.node}, {"bytes", tensor.bytes}});
  }
  return {{"weights_bytes", plan.weights_bytes},
          {"inputs_bytes", plan.inputs_bytes},
          {"arena_bytes", plan.arena_bytes},
          {"lower_bound_bytes", plan.lower_bound_bytes},
          {"loading_bytes", plan.loading_bytes},
          {"total_bytes", plan.total_bytes},
          {"least_bytes", plan.least_bytes},
          {"measured_bytes", or_null(findings.measured_bytes)},
          {"limit_bytes", or_null(findings.limit)},
          {"exact", plan.exact},
          {"max_batch", or_null(findings.max_batch)},
          {"bounded_nodes", plan.bounded_nodes},
          {"unbounded_nodes", plan.unbounded_nodes},
          {"lean_nodes", plan.lean_nodes},
          {"streamed_bytes", plan.streamed_bytes},
          {"banded_nodes", plan.banded_nodes},
          {"least_fit_bytes", plan.least_fit_bytes},
          {"steps", findings.steps},
          {"peak", {{"node", plan.peak_node}, {"tensors", alive}}}};
}

}  // namespace

int plan_command(const Arguments& arguments) {
  // One GPU needs no strategy, which would look for it.
  const Device device = arguments.num_gpus.value_or(0) > 0 && arguments.tpu.empty()
                            ? Device{DeviceKind::cuda}
                            : chosen_devices(arguments).front();
  PlanFindings findings = find(arguments, device);
  const MemoryPlan& plan = findings.plan;
  const bool fits =
      !findings.limit || (findings.max_batch != 0 && surely_needed_bytes(plan) <= *findings.limit);
  if (fits && (!plan.exact || !arguments.svg.empty()) && !arguments.inputs.empty() &&
      !arguments.max_batch) {
    measure(arguments, device, findings);
  }
  if (!arguments.svg.empty()) {
    write_file(arguments.svg, {plan_as_svg(plan, findings.held)});
  }
  if (arguments.json) {
    print_json(as_json(findings));
  } else {
    print_findings(findings, device);
  }
  if (!fits) {
    throw does_not_fit(plan, device, findings.limit.value_or(0));
  }
  return 0;
}

}  // namespace tare::internal
