// The start that the commands share: a model, its inputs, and a program made for their shapes.
#pragma once

#include <chrono>
#include <memory>

#include "core/runtime/program.h"
#include "tools/inputs.h"

namespace tare::internal {

using Milliseconds = std::chrono::duration<double, std::milli>;

enum class MissingInputs : uint8_t { refuse, seed };

struct LoadedModel {
  CommandInputs inputs;
  std::unique_ptr<Program> program;
  /// Without the time to read the inputs.
  Milliseconds load_time;

  LoadedModel(const Arguments& arguments, MissingInputs missing);
};

}  // namespace tare::internal
