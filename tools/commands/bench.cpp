// `tare bench`.
#include <algorithm>

#include "core/base/byte_size.h"
#include "tools/commands/commands.h"
#include "tools/commands/loaded_model.h"
#include "tools/commands/profiler.h"
#include "tools/formats/write_file.h"

namespace tare::internal {
namespace {

double time_run(const LoadedModel& loaded) {
  const auto start = std::chrono::steady_clock::now();
  loaded.run();
  return Milliseconds(std::chrono::steady_clock::now() - start).count();
}

/// The first run is timed apart, since it pays for fresh pages.
Json measure(const LoadedModel& loaded, int runs) {
  const double first = time_run(loaded);
  const SessionMemory& memory = loaded.program().memory();
  const uint64_t allocations = memory.upstream_statistics().allocations;
  std::vector<double> times(runs);
  std::ranges::generate(times, [&] { return time_run(loaded); });
  std::ranges::sort(times);
  return {{"load_ms", loaded.load_time().count()},
          {"first_run_ms", first},
          {"min_ms", times.front()},
          {"median_ms", (times[(runs - 1) / 2] + times[runs / 2]) / 2},
          {"p99_ms", times[ceil_divide<int64_t>(int64_t{runs} * 99, 100) - 1]},
          {"runs", runs},
          {"threads", loaded.program().thread_count()},
          {"memory", memory_json(loaded.memory())},
          {"lean_nodes", loaded.program().lean_nodes()},
          {"system_allocations_per_run",
           static_cast<double>(memory.upstream_statistics().allocations - allocations) / runs}};
}

/// Adds what one run asks of the device, and takes out times that a simulator makes meaningless.
void add_device_figures(const LoadedModel& loaded, bool profile, Json& figures) {
  const Device device = loaded.program().device();
  figures["simulated"] = device_info(device).simulated;
  if (figures["simulated"]) {
    for (const char* key : {"load_ms", "first_run_ms", "min_ms", "median_ms", "p99_ms"}) {
      figures[key] = nullptr;
    }
  }
  if (tensor_device(device).kind == DeviceKind::cpu) {
    return;
  }
  StreamCounts counts;
  loaded.probe({.counts = &counts});
  figures["submissions_per_run"] = counts.submissions;
  figures["waits_per_run"] = counts.waits;
  const std::string failure = loaded.program().graph_failure();
  figures["graph_failure"] = failure.empty() ? Json() : Json(failure);
  if (profile) {
    figures["device"] = {{"launches", counts.launches},
                         {"waits", counts.waits},
                         {"uploaded_bytes", counts.uploaded_bytes},
                         {"downloaded_bytes", counts.downloaded_bytes}};
  }
}

void print_figures(const Json& figures) {
  const auto number = [&](const char* key) { return figures[key].get<double>(); };
  if (figures["simulated"]) {
    fmt::print("the device is simulated, so there are no times\n");
  } else {
    fmt::print("load       {:.1f} ms\nfirst run  {:.2f} ms\n", number("load_ms"),
               number("first_run_ms"));
    fmt::print(
        "run        {:.2f} ms median, {:.2f} min, {:.2f} p99 ({:.0f} runs, {:.0f} threads)\n",
        number("median_ms"), number("min_ms"), number("p99_ms"), number("runs"), number("threads"));
  }
  fmt::print("memory     {} at the peak; {:.2g} system allocations a run\n",
             format_bytes(figures["memory"]["peak_bytes"].get<uint64_t>()),
             number("system_allocations_per_run"));
  if (!figures["lean_nodes"].empty()) {
    fmt::print("           {} nodes took leaner engines or less scratch, to fit the limit\n",
               figures["lean_nodes"].size());
  }
  if (figures.contains("submissions_per_run")) {
    fmt::print("host       {:.0f} submissions and {:.0f} waits a run\n",
               number("submissions_per_run"), number("waits_per_run"));
    if (const Json& failure = figures["graph_failure"]; !failure.is_null()) {
      fmt::print("           some kernels are launched one by one, since a graph failed: {}\n",
                 failure.get<std::string>());
    }
  }
  if (figures.contains("device")) {
    const auto count = [&](const char* key) { return figures["device"][key].get<uint64_t>(); };
    fmt::print("device     {} launches, {} waits, {} up and {} down a run\n", count("launches"),
               count("waits"), format_bytes(count("uploaded_bytes")),
               format_bytes(count("downloaded_bytes")));
  }
}

void print_profile(const std::vector<Profiler::Row>& rows, bool with_times) {
  double total = 0;
  for (const Profiler::Row& row : rows) {
    total += row.milliseconds;
  }
  fmt::print("\n{:<24}{:<12}{:>7}{}\n", "operator", "engine", "calls",
             with_times ? "         ms   share" : "");
  for (const auto& [op, engine, calls, milliseconds] : rows) {
    fmt::print("{:<24}{:<12}{:>7}{}\n", op, engine, calls,
               with_times
                   ? fmt::format("{:>11.3f}{:>7.1f}%", milliseconds, 100 * milliseconds / total)
                   : "");
  }
}

}  // namespace

int bench_command(const Arguments& arguments) {
  const LoadedModel loaded(arguments, MissingInputs::seed);
  Json figures = measure(loaded, arguments.runs);
  add_device_figures(loaded, arguments.profile, figures);
  const bool has_times = !figures["simulated"];
  TARE_CHECK(has_times || arguments.trace.empty(), "a simulated device has no times to trace");

  // One more run, so that watching it does not slow the timed ones.
  Profiler profiler(loaded.program().memory());
  if (arguments.profile || !arguments.trace.empty()) {
    loaded.probe({.observer = &profiler});
  }
  if (!arguments.trace.empty()) {
    write_file(arguments.trace, {to_text(profiler.trace())});
  }

  if (!arguments.json) {
    print_figures(figures);
    if (arguments.profile) {
      print_profile(profiler.by_operator(), has_times);
    }
    return 0;
  }
  if (arguments.profile) {
    figures["profile"] = Json::array();
    for (const auto& [op, engine, calls, milliseconds] : profiler.by_operator()) {
      figures["profile"].push_back({{"op", op},
                                    {"engine", engine},
                                    {"calls", calls},
                                    {"ms", has_times ? Json(milliseconds) : Json()}});
    }
  }
  print_json(figures);
  return 0;
}

}  // namespace tare::internal
