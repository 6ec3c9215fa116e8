// Finds the first step of a run in 16 bits that meets values too large for its type.
#pragma once

#include "tools/verify/diagnosis.h"

namespace tare::internal {

/// float32 if the program has nothing in 16 bits, apart from what it only moves.
DataType precision_of(const Program& program);

/// `subject` is a program of `model`, and `reference` has its values as float32 gives them.
std::optional<Divergence> find_overflow(const Model& model, const Program& subject,
                                        const TensorMap& inputs, const TensorLog& reference);

}  // namespace tare::internal
