// Runs two exports of one model on the same inputs, and finds where they part.
#pragma once

#include "tools/verify/diagnosis.h"
#include "tools/verify/pairing.h"

namespace tare::internal {

struct ExportDiff {
  /// By the older model's names.
  TensorMap older_outputs;
  TensorMap newer_outputs;
  Comparison comparison;
  Pairing pairing;
  Diagnosis diagnosis;
};

/// `inputs` are the older model's. Both run node by node, so that the answer is one node. Their
/// tensors are compared only if the outputs differ, one rounds more, or `traces` asks for it. The
/// precision of `options` is for the newer alone.
ExportDiff diff_exports(Model older, Model newer, const TensorMap& inputs, ProgramOptions options,
                        const CompareOptions& comparing, bool traces);

}  // namespace tare::internal
