// Finds the step at which a run leaves a reference run, or the tensors that a case holds.
#pragma once

#include "core/compare/elements.h"
#include "tools/verify/diagnosis.h"
#include "tools/verify/reduce.h"

namespace tare::internal {

struct Location {
  Diagnosis diagnosis;
  /// Empty if no step differs, or if it is one with nested graphs.
  std::optional<ReducedCase> reduced;
};

/// Both programs are of `model`. The subject is watched as it really runs, fusions and all, and the
/// reference must be unoptimised, so that it makes every value.
Location locate_fault(const Model& model, const Program& subject, const Program& reference,
                      const TensorMap& inputs, const Yardstick& yardstick);

/// A tensor is named after a value, a node, or a scope such as "/layer1/", which stands for its
/// last node. It is an error if one is none of these. The program must be unoptimised.
Diagnosis check_intermediates(const Program& program, const TensorMap& inputs,
                              std::span<const NamedTensor> recorded, const Yardstick& yardstick);

}  // namespace tare::internal
