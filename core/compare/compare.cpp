#include "tare/compare.h"

#include <algorithm>
#include <cmath>

#include "core/base/join.h"
#include "core/compare/data_set.h"
#include "core/compare/detections.h"
#include "core/compare/elements.h"
#include "core/compare/outputs.h"
#include "core/device/host_memory.h"
#include "core/tensor/booleans.h"
#include "core/tensor/views.h"

namespace tare {
namespace internal {
namespace {

void check_tolerance(const Tolerance& tolerance) {
  for (const std::optional<double>& value : {tolerance.rtol, tolerance.atol}) {
    TARE_CHECK(std::isfinite(value.value_or(0)) && value.value_or(0) >= 0,
               "a tolerance is {}; expected a finite number from 0 up", value.value_or(0));
  }
}

void check_options(const CompareOptions& options, const TensorMap& expected) {
  const auto check_name = [&](const std::string& name) {
    TARE_CHECK(expected.contains(name), "the settings name an output '{}', but there are only: {}",
               name, join(expected, &TensorMap::value_type::first));
  };
  check_tolerance(options.tolerance);
  for (const auto& [name, tolerance] : options.by_output) {
    check_name(name);
    check_tolerance(tolerance);
  }
  const auto& [boxes, scores, labels, masks] = options.detections;
  for (const std::string& name : {boxes, scores, labels, masks}) {
    if (!name.empty()) {
      check_name(name);
    }
  }
  TARE_CHECK(options.least_overlap > 0 && options.least_overlap <= 1,
             "the least overlap is {}; expected more than 0 and at most 1", options.least_overlap);
  TARE_CHECK(std::isfinite(options.score_margin) && options.score_margin >= 0,
             "the score margin is {}; expected a finite number from 0 up", options.score_margin);
}

void check_and_normalise(TensorMap& tensors) {
  for (auto& [name, tensor] : tensors) {
    TARE_CHECK(
        has_values(tensor) && tensor.device() == Device() && tensor.layout() == Layout::row_major,
        "'{}': expected row-major data in host memory", name);
    if (tensor.type() == DataType::boolean) {
      tensor = with_normal_booleans(tensor, {host_memory({}, {}).allocator, Purpose::output});
    }
  }
}

class Comparer {
 public:
  Comparer(const TensorMap& actual, const TensorMap& expected, const CompareOptions& options,
           bool ranks_by_size)
      : actual_(actual),
        expected_(expected),
        options_(options),
        ranks_by_size_(ranks_by_size),
        names_(recognise_detections(expected, options.detections)) {}

  Comparison run() && {
    if (names_ && !options_.exact_order) {
      match(*names_);
    }
    for (const auto& [name, tensor] : expected_) {
      result_.outputs.push_back(actual_.contains(name)
                                    ? compare_output(name, tensor)
                                    : absent(name, "the model lacks this output"));
    }
    for (const auto& [name, tensor] : actual_) {
      if (!expected_.contains(name)) {
        result_.outputs.push_back(
            absent(name, "there is no answer to compare it with; add one, or --skip it"));
      }
    }
    for (const OutputComparison& output : result_.outputs) {
      say(fmt::format("{}: {}", output.name, output.message));
    }
    result_.passed = std::ranges::all_of(result_.outputs, &OutputComparison::passed) &&
                     (!result_.detections ||
                      (result_.detections->missing.empty() && result_.detections->extra.empty()));
    return std::move(result_);
  }

 private:
  static OutputComparison absent(const std::string& name, const char* message) {
    return {.name = name, .message = message, .worst_error = INFINITY, .worst_share = INFINITY};
  }

  void say(const std::string& line) {
    result_.message += (result_.message.empty() ? "" : "\n") + line;
  }

  void match(const DetectionOutputs& names) {
    ours_ = DetectionTable::read(actual_, names);
    theirs_ = DetectionTable::read(expected_, names);
    if (!ours_ || !theirs_ || ours_->axis() != theirs_->axis()) {
      return;  // The wrong shapes are reported with their outputs.
    }
    CompareOptions matching = options_;
    if (is_one_table(names) && !matching.score_threshold) {
      matching.score_threshold = 0;  // A table of a fixed size is filled up with such rows.
    }
    std::optional<DetectionComparison> found = match_detections(*ours_, *theirs_, matching);
    if (!found) {
      say("too many detections are out of place to match them, so they are compared in order");
      return;
    }
    found->outputs = names;
    std::vector<std::string> roles;
    for (const auto& [role, name] : {std::pair("boxes", names.boxes),
                                     {"scores", names.scores},
                                     {"labels", names.labels},
                                     {"masks", names.masks}}) {
      roles.insert(roles.end(), name.empty() ? 0 : 1, fmt::format("{} '{}'", role, name));
    }
    say(fmt::format("detections compared as a set ({}): {} matched, {} missing, {} extra{}",
                    join(roles), found->pairs.size(), found->missing.size(), found->extra.size(),
                    found->forgiven_count > 0
                        ? fmt::format(", {} forgiven at the score threshold", found->forgiven_count)
                        : ""));
    list_rows("missing", found->missing, *theirs_);
    list_rows("extra", found->extra, *ours_);
    result_.detections = std::move(found);
  }

  void list_rows(const char* kind, std::span<const int64_t> rows, const DetectionTable& table) {
    constexpr size_t shown = 5;
    for (const int64_t row : rows.first(std::min(rows.size(), shown))) {
      say(fmt::format("  {}: row {}, {}", kind, row, table.describe_row(row)));
    }
    if (rows.size() > shown) {
      say(fmt::format("  and {} more {}", rows.size() - shown, kind));
    }
  }

  OutputComparison compare_output(const std::string& name, const Tensor& expected) const {
    Tolerance tolerance = options_.tolerance;
    if (const auto own = options_.by_output.find(name); own != options_.by_output.end()) {
      put_over(own->second, tolerance);
    }
    Role role = Role::other;
    if (names_ && name == names_->boxes) {
      role = is_one_table(*names_) ? Role::table : Role::boxes;
    } else if (names_ && name == names_->masks) {
      role = Role::masks;
    }
    const Tensor& actual = actual_.at(name);
    const Yardstick yardstick{tolerance, options_.precision, ranks_by_size_};
    if (result_.detections && theirs_ && ours_ &&
        (role != Role::other || !is_one_table(result_.detections->outputs)) &&
        theirs_->is_aligned_with(expected) && ours_->is_aligned_with(actual)) {
      const RowPairs rows{theirs_->axis(), result_.detections->pairs};
      return compare_elements(name, actual, expected, yardstick, role, &rows);
    }
    return compare_elements(name, actual, expected, yardstick, role);
  }

  const TensorMap& actual_;
  const TensorMap& expected_;
  const CompareOptions& options_;
  bool ranks_by_size_;
  std::optional<DetectionOutputs> names_;
  std::optional<DetectionTable> ours_;
  std::optional<DetectionTable> theirs_;
  Comparison result_;
};

}  // namespace

Comparison compare_outputs(const TensorMap& actual, const TensorMap& expected,
                           const CompareOptions& options, bool ranks_by_size) {
  TensorMap ours = actual;
  TensorMap theirs = expected;
  for (const std::string& name : options.skipped) {
    TARE_CHECK(ours.erase(name) + theirs.erase(name) > 0, "there is no output '{}' to skip", name);
  }
  TARE_CHECK(!theirs.empty(), "there are no expected outputs to compare with");
  check_options(options, theirs);
  check_and_normalise(ours);
  check_and_normalise(theirs);
  Comparison result = Comparer(ours, theirs, options, ranks_by_size).run();
  for (const std::string& name : options.skipped) {
    result.message += "\n" + name + ": skipped";
  }
  return result;
}

}  // namespace internal

Comparison compare(const TensorMap& actual, const TensorMap& expected,
                   const CompareOptions& options) {
  return internal::compare_outputs(actual, expected, options, false);
}

Comparison compare(const Session& session, const std::filesystem::path& data_set,
                   const CompareOptions& options) {
  const TensorMap expected = internal::read_outputs(data_set, session.outputs());
  return compare(session.run(internal::read_inputs(data_set, session.inputs())), expected, options);
}

}  // namespace tare
