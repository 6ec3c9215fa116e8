#include "core/plan/model_plan.h"

#include <algorithm>

#include "core/base/byte_size.h"

namespace tare::internal {
namespace {

/// Rounded up, as --memory-limit takes it.
std::string as_limit(uint64_t bytes) {
  return bytes > mebibyte ? fmt::format("{}MiB", ceil_divide(bytes, mebibyte))
                          : fmt::format("{}KiB", ceil_divide(bytes, kibibyte));
}

}  // namespace

MemoryPlan plan_run(const Executable& executable, const ShapeMap& shapes,
                    const DryRunOptions& options) {
  Ledger ledger(executable);
  MemoryPlan plan;
  const int64_t first_inexact_step = dry_run(executable, shapes, options, ledger, plan);
  ledger.describe(plan);

  WeightTally weights = executable.weights.tally(executable.target(), options.fit.streamed);
  weights.loading_bytes = options.counts_loading ? weights.loading_bytes : 0;
  const auto total = [&](uint64_t run_bytes) {
    return std::max(weights.loading_bytes,
                    checked_add(checked_add(weights.bytes, plan.inputs_bytes), run_bytes));
  };
  const Device device = executable.target();
  const uint64_t alignment = device.kind == DeviceKind::cpu ? 1 : traits_of(device.kind).alignment;
  plan.weights_bytes = weights.bytes;
  plan.streamed_bytes = weights.streamed_bytes;
  plan.loading_bytes = weights.loading_bytes;
  plan.least_bytes = total(ledger.peak_bytes(first_inexact_step, 1));
  plan.total_bytes = in_whole_pages(total(ledger.peak_bytes(Ledger::never, alignment)) +
                                        weights.padding_bytes + (alignment - 1) * shapes.size(),
                                    device);
  return plan;
}

MemoryPlan plan_of_weights(const WeightTally& weights) {
  return {.weights_bytes = weights.bytes,
          .loading_bytes = weights.loading_bytes,
          .total_bytes = std::max(weights.bytes, weights.loading_bytes),
          .least_bytes = weights.loading_bytes,
          .exact = false,
          .streamed_bytes = weights.streamed_bytes};
}

uint64_t in_whole_pages(uint64_t bytes, Device device) {
  return round_up(bytes, traits_of(device.kind).page_bytes);
}

OutOfMemory does_not_fit(const MemoryPlan& plan, Device device, uint64_t limit) {
  const uint64_t needed = surely_needed_bytes(plan);
  const bool peaks_in_loading =
      plan.loading_bytes > plan.weights_bytes && plan.loading_bytes == plan.least_bytes;
  std::string message = fmt::format(
      "the model does not fit in {} on {}: it needs {}{} (weights {}, {} {})", format_bytes(limit),
      device.name(), plan.exact ? "" : "at least ", format_bytes(needed),
      format_bytes(plan.weights_bytes), peaks_in_loading ? "loading them" : "activations",
      format_bytes(needed - plan.weights_bytes));
  if (!peaks_in_loading && !plan.peak_node.empty()) {
    message += "\n  peak at node " + plan.peak_node;
  }
  message +=
      fmt::format("\n  try --memory-limit {}{}{}; `tare plan` shows what is alive at the peak",
                  as_limit(plan.total_bytes), plan.unbounded_nodes.empty() ? "" : " or more",
                  peaks_in_loading ? "" : ", or a smaller input");
  if (plan.least_fit_bytes != 0 && plan.least_fit_bytes < plan.total_bytes) {
    message += fmt::format("\n  with --fit, which trades time for memory, it needs {}",
                           as_limit(plan.least_fit_bytes));
  }
  return {message, plan.total_bytes, 0, limit};
}

}  // namespace tare::internal
