#include "tools/verify/check.h"

#include <algorithm>
#include <chrono>

#include "core/base/byte_size.h"
#include "core/base/join.h"
#include "core/compare/data_set.h"
#include "core/device/host_memory.h"
#include "core/graph/ports.h"
#include "core/import/import.h"
#include "core/import/onnx/onnx_export.h"
#include "core/op/engine.h"
#include "core/passes/check.h"
#include "tools/commands/loaded_model.h"
#include "tools/verify/case_writer.h"
#include "tools/verify/locate.h"
#include "tools/verify/overflow.h"
#include "tools/verify/pictures.h"
#include "tools/verify/settings.h"

namespace tare::internal {
namespace {

namespace fs = std::filesystem;

/// So that the page of a large, healthy suite stays small.
constexpr int most_passing_pictures = 10;

Model import_checked(const fs::path& folder) {
  Model model = import_model(folder);
  require_operators(model);
  return model;
}

}  // namespace

class Checker::Job {
 public:
  Job(Checker& checker, const fs::path& data_set, CaseResult& result)
      : checker_(checker),
        arguments_(checker.arguments_),
        data_set_(data_set),
        result_(result),
        settings_(read_settings(data_set.parent_path())),
        model_(import_checked(data_set.parent_path())),
        inputs_(read_inputs(data_set, model_.inputs)),
        comparing_(overridden(settings_.comparing, arguments_.comparing, model_.outputs)),
        options_(checker.options_) {
    options_.session.expected_shapes = shapes_of(inputs_);
    for (const Port& port : model_.outputs) {
      checker_.unused_names_.erase(port.name);
    }
    settle_precision();
  }

  const Names& kept_nodes() const { return options_.session.keep_float32; }

  /// The steps that round, in order.
  Names steps_in_16_bits() const {
    const Program program(model_, options_);
    Names names;
    std::set<std::string> seen;
    for_each_node(program.model().graph, [&](const Node& node) {
      if (is_half(node.precision) && node.engine && is_in_the_file(node.name) &&
          seen.insert(node.name).second) {
        names.push_back(node.name);
      }
    });
    return names;
  }

  /// With no search for a cause.
  bool passes() {
    expected_ = expected_answers();
    try {
      return compare(run_subject(), expected_, comparing_).passed;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) {
        throw;
      }
      return false;  // An overflow may end in an index that is out of range.
    }
  }

  void run() {
    const std::optional<RecordedMemory> recorded = recorded_memory();
    if (recorded && options_.session.threads == 0) {
      options_.session.threads = recorded->threads;
    }
    expected_ = expected_answers();
    const TensorMap actual = run_subject();
    result_.comparison = compare(actual, expected_, comparing_);
    result_.passed = result_.comparison.passed;
    result_.add_lines(result_.comparison.message);

    check_recorded_intermediates();
    if (!result_.comparison.passed || (checker_.reference_ && !arguments_.html.empty())) {
      try {
        look_for_the_fault();
      } catch (const Error& error) {
        result_.diagnosis.notes.push_back(
            fmt::format("the search for the node stopped: {}", error.what()));
      }
    }
    result_.add_lines(result_.diagnosis.text());
    if (recorded) {
      check_memory(*recorded);
    }
    if (!arguments_.html.empty() && result_.comparison.detections &&
        (!result_.passed || checker_.passing_pictures_++ < most_passing_pictures)) {
      result_.pictures = detections_as_html(inputs_, actual, expected_, result_.comparison);
    }
  }

 private:
  Device device() const { return options_.session.device; }
  Yardstick yardstick() const { return {comparing_.tolerance, comparing_.precision}; }

  bool is_in_the_file(const std::string& name) const { return node_names_.contains(name); }

  /// Flags go before the case's settings. They may name the nodes of other cases too.
  void settle_precision() {
    for_each_node(model_.graph, [&](const Node& node) { node_names_.insert(node.name); });
    SessionOptions& session = options_.session;
    std::erase_if(session.keep_float32,
                  [&](const std::string& name) { return !is_in_the_file(name); });
    for (const std::string& name : session.keep_float32) {
      checker_.unused_nodes_.erase(name);
    }
    choose_precision(settings_, arguments_, session);
    comparing_.precision = session.precision;
    std::ranges::copy(checker_.more_kept_[data_set_.parent_path()],
                      std::back_inserter(session.keep_float32));
  }

  TensorMap expected_answers() {
    return checker_.reference_ ? reference_answers() : read_outputs(data_set_, model_.outputs);
  }

  /// Outside the budget, so that they take none of the room that the next program needs.
  TensorMap answers_of(const Program& program) const {
    const TensorFactory memory(program.memory().unbudgeted(), Purpose::output);
    TensorMap outputs = by_name(model_, program.run(inputs_));
    for (auto& [name, tensor] : outputs) {
      tensor = options_.session.memory_limit ? memory.copy(tensor) : tensor;
    }
    return outputs;
  }

  TensorMap run_subject() {
    const Program program(model_, options_);
    if (!is_half(comparing_.precision)) {
      comparing_.precision = precision_of(program);
    }
    TensorMap actual = answers_of(program);
    result_.peak_bytes = program.memory().usage().peak_bytes;
    if (const std::vector<std::string> fallbacks = program.cpu_fallbacks(); !fallbacks.empty()) {
      result_.add_lines("ran on the CPU, for lack of a kernel: " + join(fallbacks));
    }
    return actual;
  }

  Program unoptimised() const {
    ProgramOptions options = options_;
    options.session.optimize = false;
    return {model_, options};
  }

  /// The flags that choose engines, precision and limits are for the device under test. A plug-in's
  /// kernels would win here too, and be held to themselves.
  Program reference() const {
    ProgramOptions options{{.device = checker_.reference_.value_or(Device()),
                            .threads = options_.session.threads,
                            .expected_shapes = options_.session.expected_shapes,
                            .optimize = false,
                            .seed = options_.session.seed}};
    if (!arguments_.plugins.empty()) {
      options.preferred_engines = {plain_engine};
    }
    return {model_, options};
  }

  TensorMap reference_answers() {
    const Program program = reference();
    std::set<std::string> borrowed;
    for_each_node(program.model().graph, [&](const Node& node) {
      if (node.engine && node.engine->is_external) {
        borrowed.insert(node.op);
      }
    });
    if (!borrowed.empty()) {
      result_.add_lines("the reference ran a plug-in's kernel, for lack of a plain one: " +
                        join(borrowed));
    }
    return answers_of(program);
  }

  void check_recorded_intermediates() {
    const std::vector<NamedTensor> recorded =
        checker_.reference_ ? std::vector<NamedTensor>() : read_role(data_set_, "intermediate");
    if (!recorded.empty()) {
      result_.diagnosis = check_intermediates(unoptimised(), inputs_, recorded, yardstick());
      result_.passed = result_.passed && !result_.diagnosis.divergence;
    }
  }

  void look_for_the_fault() {
    Diagnosis& diagnosis = result_.diagnosis;
    const bool has_failed = !result_.comparison.passed;
    bool goes_away = false;
    if (has_failed && options_.session.optimize) {
      goes_away = compare(answers_of(unoptimised()), expected_, comparing_).passed;
      diagnosis.notes.emplace_back(goes_away
                                       ? "the fault goes away without optimisation (--no-optimize)"
                                       : "the fault stays without optimisation");
    }
    const bool is_16_bit = is_half(comparing_.precision);
    if (has_failed && is_16_bit) {
      const bool passes_in_float32 = compare(answers_of(reference()), expected_, comparing_).passed;
      diagnosis.notes.emplace_back(
          passes_in_float32
              ? "it passes in float32; --find-float32 looks for the nodes that need that"
              : "it fails in float32 too");
      goes_away = goes_away || passes_in_float32;
    }
    if (checker_.reference_ || goes_away || is_16_bit || device().kind != DeviceKind::cpu) {
      const Location location =
          locate_fault(model_, Program(model_, options_), reference(), inputs_, yardstick());
      if (takes_over(location.diagnosis, goes_away)) {
        diagnosis.steps = location.diagnosis.steps;
        diagnosis.divergence = has_failed ? location.diagnosis.divergence : std::nullopt;
        write_reduced(location);
      } else {
        diagnosis.notes.emplace_back("no step differs from the CPU's on the same inputs");
      }
    }
    if (has_failed && !diagnosis.divergence) {
      diagnosis.notes.emplace_back(
          checker_.reference_
              ? "no single step is outside the tolerance"
              : "to find the node, add intermediate tensors to the case, or `tare diff` the "
                "export with one that passes");
    }
  }

  /// Rounding between two devices does not explain why both miss a recorded answer.
  bool takes_over(const Diagnosis& located, bool goes_away) const {
    return checker_.reference_ || goes_away ||
           (located.divergence && located.divergence->cause != Divergence::Cause::rounding);
  }

  void write_reduced(const Location& location) {
    if (arguments_.reduce.empty() || !result_.diagnosis.divergence || checker_.has_reduced_) {
      return;
    }
    if (!location.reduced) {
      result_.diagnosis.notes.emplace_back("this kind of step cannot be reduced");
      return;
    }
    CaseWriter writer(arguments_.reduce, CaseWriter::Kind::reduced, arguments_.force);
    writer.write("model.onnx", export_onnx(location.reduced->model,
                                           {host_memory({}, {}).allocator, Purpose::weights}));
    writer.add_data_set(location.reduced->inputs, location.reduced->outputs);
    writer.commit();
    checker_.has_reduced_ = true;
    result_.diagnosis.notes.push_back("the step and its inputs are a case of their own in " +
                                      arguments_.reduce);
  }

  std::optional<RecordedMemory> recorded_memory() const {
    if (!arguments_.check_memory) {
      return std::nullopt;
    }
    const auto found = std::ranges::find_if(settings_.memory, [&](const RecordedMemory& entry) {
      return entry.data_set == data_set_.filename() && device().name().starts_with(entry.device);
    });
    TARE_CHECK(found != settings_.memory.end(),
               "its {} has no peak memory for {} on {}; `tare record` on that device stores one",
               settings_name, data_set_.filename().string(), device().name());
    return *found;
  }

  void check_memory(const RecordedMemory& recorded) {
    const uint64_t peak = result_.peak_bytes.value_or(0);
    const double growth =
        100 * (static_cast<double>(peak) / static_cast<double>(recorded.peak_bytes) - 1);
    const bool has_regressed = peak > recorded.peak_bytes && growth > arguments_.memory_slack;
    result_.passed = result_.passed && !has_regressed;
    result_.add_lines(fmt::format("peak memory: {} for a recorded {}{}", format_bytes(peak),
                                  format_bytes(recorded.peak_bytes),
                                  has_regressed
                                      ? fmt::format(", which is {:.1f}% more; {:g}% are allowed",
                                                    growth, arguments_.memory_slack)
                                      : ""));
  }

  Checker& checker_;
  const Arguments& arguments_;
  const fs::path& data_set_;
  CaseResult& result_;
  Settings settings_;
  Model model_;
  TensorMap inputs_;
  CompareOptions comparing_;
  ProgramOptions options_;
  TensorMap expected_;
  std::set<std::string> node_names_;
};

Checker::Checker(const Arguments& arguments)
    : arguments_(arguments),
      options_(configure_one(arguments)),
      unused_nodes_(arguments.keep_float32.begin(), arguments.keep_float32.end()) {
  const Device device = options_.session.device;
  for (const auto& [name, tolerance] : comparing_from(arguments.comparing).by_output) {
    unused_names_.insert(name);
  }
  unused_names_.insert(arguments.comparing.skipped.begin(), arguments.comparing.skipped.end());
  if (!arguments.against.empty()) {
    reference_ = device_info(Device::parse(arguments.against)).device;
    TARE_CHECK(reference_ != device || arguments.optimize || arguments.tf32 ||
                   is_half(options_.session.precision) || !arguments.engines.empty() ||
                   !arguments.plugins.empty(),
               "with --no-optimize, {} against itself could never fail", device.name());
  }
  if (!arguments.reduce.empty()) {
    const CaseWriter checks_the_place(arguments.reduce, CaseWriter::Kind::reduced, arguments.force);
  }
  // Each data set would otherwise open the device anew.
  if (tensor_device(device).kind != DeviceKind::cpu) {
    open_ = open_device(device);
  }
}

CaseResult Checker::check(const fs::path& data_set) {
  const auto start = std::chrono::steady_clock::now();
  CaseResult result{.name = data_set.lexically_normal()};
  try {
    Job(*this, data_set, result).run();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device) {
      rethrow_within(result.name);
    }
    result = {.name = result.name, .error = error.code(), .message = error.what()};
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

std::optional<Names> Checker::find_float32(std::span<const fs::path> data_sets) {
  Names& more = more_kept_[data_sets.front().parent_path()];
  CaseResult ignored;
  const auto all_pass = [&](const Names& names) {
    ++trial_count_;
    more = names;
    return std::ranges::all_of(data_sets, [&](const fs::path& data_set) {
      return Job(*this, data_set, ignored).passes();
    });
  };
  const std::optional<Names> found =
      find_short_list(Job(*this, data_sets.front(), ignored).steps_in_16_bits(), all_pass);
  more = found.value_or(Names());
  return found ? std::optional(Job(*this, data_sets.front(), ignored).kept_nodes()) : std::nullopt;
}

void Checker::expect_every_flag_used() const {
  TARE_CHECK(unused_nodes_.empty(), "--keep-float32 names {}, but no case has such a node",
             join(unused_nodes_));
  TARE_CHECK(unused_names_.empty(), "a flag names {}, but no case has such an output",
             join(unused_names_));
}

}  // namespace tare::internal
