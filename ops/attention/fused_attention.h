// Softmax(Q K') V in one launch, with no matrix of scores in device memory.
#pragma once

#include "ops/attention/attention_job.h"
#include "ops/cuda/floats.h"
#include "ops/cuda/indexer.h"

namespace tare::internal::cuda::attention {

using internal::attention::Operand;
using enum internal::attention::Operand;

struct Job : internal::attention::Problem {
  Indexer<operand_count> heads;
};

/// The result is not empty.
void attend(const Job& job, CudaStream& stream);

}  // namespace tare::internal::cuda::attention
