// Holds a model's outputs to expected ones, as `tare verify` does. Detections compare as sets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tare/session.h"

namespace tare {

/// A float passes if |actual - expected| <= atol + rtol * |expected|. Integers must be equal.
struct Tolerance {
  /// By default 1e-3, and 1e-4 for boxes; but at least 1e-3 for float16 and 1e-2 for bfloat16.
  /// Both defaults are wider with a `precision` of 16 bits.
  std::optional<double> rtol;
  /// By default rtol / 10 times the size of the output's large elements, and for masks rtol.
  /// Outliers, and values such as the -1e9 that hides a logit, do not count towards that size.
  std::optional<double> atol;
};

/// The names of a detector's outputs, which have a row for each detection. The first three are the
/// same for a table whose columns are four corners, a score, a label and any others.
struct DetectionOutputs {
  std::string boxes;
  std::string scores;
  std::string labels;
  std::string masks;
};

struct CompareOptions {
  Tolerance tolerance;
  /// Goes before `tolerance`, field by field.
  std::map<std::string, Tolerance> by_output;
  /// Outputs to leave unchecked, such as those that have no expected answer.
  std::set<std::string> skipped;
  /// Compares detections row by row, like any other output.
  bool exact_order = false;
  /// Those left empty are recognised by name and shape.
  DetectionOutputs detections;
  /// Two boxes of one label can be a pair from this intersection over union up.
  double least_overlap = 0.5;
  /// Forgives a missing or extra detection whose score is within `score_margin` of this.
  std::optional<double> score_threshold;
  double score_margin = 1e-3;
  /// If the model computes in float16 or bfloat16, the default tolerances are that type's.
  DataType precision = DataType::float32;
};

struct OutputComparison {
  std::string name;
  bool passed = false;
  std::string message;
  /// Of the elements that could be compared.
  int64_t element_count = 0;
  int64_t failed_count = 0;
  /// The error that takes the largest share of its tolerance, that share, and where the element is
  /// in the expected output. A NaN, a wrong shape and a wrong type are infinitely wrong.
  double worst_error = 0;
  double worst_share = 0;
  std::vector<int64_t> worst_index;
};

struct DetectionComparison {
  DetectionOutputs outputs;
  /// An expected row and its actual one.
  std::vector<std::pair<int64_t, int64_t>> pairs;
  /// Rows with no partner, among the expected and among the actual ones, that are not forgiven.
  std::vector<int64_t> missing;
  std::vector<int64_t> extra;
  int64_t forgiven_count = 0;
};

struct Comparison {
  bool passed = false;
  /// A line for each output, and for each detection that has no partner.
  std::string message;
  std::vector<OutputComparison> outputs;
  /// Empty unless detections were matched.
  std::optional<DetectionComparison> detections;
};

/// The tensors are on the host. An output that only one side has fails. It is an error if there is
/// none to compare, or if the options name one that is not expected.
Comparison compare(const TensorMap& actual, const TensorMap& expected,
                   const CompareOptions& options = {});

/// Runs the session on the input_K.pb of a folder, and compares with its output_K.pb.
Comparison compare(const Session& session, const std::filesystem::path& data_set,
                   const CompareOptions& options = {});

}  // namespace tare
