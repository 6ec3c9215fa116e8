// A run of nodes as one StableHLO program.
#pragma once

#include "core/op/delegate.h"
#include "ops/tpu/program_cache.h"

namespace tare::internal::tpu {

/// A device, with what all of them share.
struct Chip {
  const Client& client;
  std::shared_ptr<ProgramCache> programs;
  int index;
};

std::unique_ptr<ProgramWriter> begin_program_on(Chip chip);

}  // namespace tare::internal::tpu
