#include "tools/loaded_model.h"

#include "core/base/byte_size.h"
#include "core/base/machine.h"
#include "core/import/import.h"
#include "core/passes/check.h"

namespace tare::internal {
namespace {

ProgramOptions options_from(const Arguments& arguments) {
  ProgramOptions options{{.device = Device::parse(arguments.device),
                          .threads = arguments.threads,
                          .allocator = arguments.allocator,
                          .optimize = arguments.optimize},
                         arguments.engines};
  if (!arguments.memory_limit.empty()) {
    options.session.memory_limit = parse_bytes(arguments.memory_limit, usable_memory_bytes());
  }
  return options;
}

}  // namespace

LoadedModel::LoadedModel(const Arguments& arguments, MissingInputs missing) {
  using Clock = std::chrono::steady_clock;
  ProgramOptions options = options_from(arguments);
  Clock::time_point start = Clock::now();
  Model model = import_model(arguments.model);
  require_operators(model);
  load_time = Clock::now() - start;

  const TensorFactory memory(host_memory(arguments.allocator).allocator, Purpose::transfer);
  inputs = read_inputs(model, arguments, memory);
  if (missing == MissingInputs::seed) {
    add_seeded_inputs(model, arguments, memory, inputs.tensors);
  }
  for (const auto& [name, tensor] : inputs.tensors) {
    options.session.expected_shapes[name] = tensor.shape();
  }

  start = Clock::now();
  program = std::make_unique<Program>(std::move(model), options);
  load_time += Clock::now() - start;
}

}  // namespace tare::internal
