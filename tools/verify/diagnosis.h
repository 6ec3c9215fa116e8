// Where two runs part, and how their difference grows along the graph.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tare/compare.h"
#include "tools/verify/watch.h"

namespace tare::internal {

/// Errors are shares of the tolerance, at their worst over a node's outputs and turns.
struct StepError {
  std::string node;
  std::string op;
  double error = 0;
  /// When it is given the reference's inputs, if that was tried.
  std::optional<double> own_error;
};

/// Signal over noise in decibels, for a node of the older of two exports. Lower is worse.
struct Drift {
  std::string node;
  std::string op;
  /// When it is given the older export's inputs, and as it runs.
  double own_db = 0;
  double total_db = 0;
};

struct Divergence {
  enum class Cause : uint8_t {
    /// It differs on the reference's own inputs.
    kernel,
    /// It is right on those, and no step is wrong: small differences have added up.
    rounding,
    /// It differs from an intermediate tensor that the case holds.
    recorded,
    /// It differs between two exports.
    change,
    /// It meets values that its 16-bit type cannot hold.
    overflow,
  };

  Cause cause = Cause::kernel;
  std::string node;
  std::string op;
  /// The other nodes of the file that are part of the step.
  std::vector<std::string> merged;
  std::string engine;
  int64_t turn = 0;
  /// Of the output that differs.
  OutputComparison difference;
  /// A line for each.
  std::vector<std::string> inputs;
};

struct Diagnosis {
  std::optional<Divergence> divergence;
  /// In the order in which they first end.
  std::vector<StepError> steps;
  std::vector<std::string> notes;
  /// The worst `own_db` first.
  std::vector<Drift> drift;

  /// Empty if there is nothing to say.
  std::string text() const;
};

/// Gathers the comparisons of one run's tensors.
class Findings {
 public:
  struct Failure {
    Visit visit;
    ValueId value;
    OutputComparison difference;
  };

  void add(const Visit& visit, ValueId value, OutputComparison comparison);

  /// The first for each value, in order.
  const std::vector<Failure>& failures() const { return failures_; }
  /// The largest share of its tolerance that a value took; empty if it was never compared.
  std::optional<double> error_of(ValueId value) const;
  std::optional<double> error_of(const Node& node) const;
  /// With the errors of `own`, if that is not null, as their own.
  std::vector<StepError> steps(const Findings* own = nullptr) const;

 private:
  std::vector<const Node*> order_;
  std::unordered_map<const Node*, double> by_node_;
  std::unordered_map<ValueId, double> by_value_;
  std::vector<Failure> failures_;
};

/// That of the file's node, for a Cast that a pass has put beside it.
const std::string& op_to_report(const Node& node);

using CapturedInputs = std::vector<std::pair<ValueId, Tensor>>;

/// Runs again, with `on_output` as before, for the inputs of one visit.
CapturedInputs capture_inputs(const Program& program, const TensorMap& inputs, const Visit& visit,
                              const Watcher::Callback& on_output = {});

Divergence describe_divergence(Divergence::Cause cause, const Model& model,
                               const Findings::Failure& failure, const CapturedInputs& inputs);

}  // namespace tare::internal
