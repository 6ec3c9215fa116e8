#include "core/runtime/program.h"

#include "core/base/machine.h"
#include "core/passes/check.h"
#include "core/passes/passes.h"
#include "core/runtime/execution.h"
#include "core/runtime/ports.h"

namespace tare::internal {
namespace {

constexpr int most_threads = 1024;

std::unique_ptr<ThreadPool> start_threads(int count) {
  TARE_CHECK(count >= 0 && count <= most_threads, "expected 0 to {} threads, but got {}",
             most_threads, count);
  return std::make_unique<ThreadPool>(count == 0 ? usable_cores() : count);
}

}  // namespace

Program::Program(Model model, const ProgramOptions& options)
    : source_{host_memory(options.session.allocator)},
      budget_(std::make_shared<Limit>(source_.memory.allocator, options.session.memory_limit,
                                      "the memory limit")),
      threads_(start_threads(options.session.threads)),
      model_(std::move(model)) {
  const SessionOptions& session = options.session;
  TARE_CHECK_AS(device, session.device.kind == DeviceKind::cpu,
                "cannot run on {}: this version of tare has no CUDA kernels",
                session.device.name());
  check_model(model_);
  for (const auto& [name, shape] : session.expected_shapes) {
    const Port& port = input_named(model_, name);
    check_input(port, port.type, shape);
  }

  const TensorFactory memory(budget_, Purpose::weights);
  run_passes(model_,
             {memory, session.expected_shapes, options.preferred_engines, session.optimize});
  WeightLoader weights(model_, memory, *threads_);
  schedule_ = std::make_unique<Schedule>(model_, model_.graph, weights);
  constants_ = weights.take_constants();
  for (const ConstantPointer& fallback : model_.defaults) {
    defaults_.push_back(fallback ? fallback->load(memory) : Tensor());
  }

  // This closes the model's files, and frees what only the passes needed.
  model_.defaults.clear();
  for (Value& value : model_.values) {
    value.constant = nullptr;
  }
}

std::vector<Tensor> Program::arrange_inputs(const TensorMap& inputs) const {
  for (const auto& [name, tensor] : inputs) {
    check_input(input_named(model_, name), tensor.type(), tensor.shape());
    TARE_CHECK(
        has_values(tensor) && tensor.layout() == Layout::row_major && tensor.device() == Device(),
        "input '{}': expected row-major data in host memory", name);
  }
  std::vector<Tensor> arranged = defaults_;
  for (size_t index = 0; index < arranged.size(); ++index) {
    const Port& port = model_.inputs[index];
    if (const auto given = inputs.find(port.name); given != inputs.end()) {
      // Without its owner, a tensor is never written to and never handed back.
      const Tensor& tensor = given->second;
      arranged[index] = Tensor(tensor.type(), tensor.shape(), const_cast<void*>(tensor.data()));
    }
    TARE_CHECK(is_present(arranged[index]), "the input '{}' is missing; expected {}", port.name,
               describe(port));
  }
  return arranged;
}

std::vector<Tensor> Program::run(const TensorMap& inputs, Observer* observer) const {
  std::vector<Tensor> arranged = arrange_inputs(inputs);
  uint64_t input_bytes = 0;
  for (const auto& [name, tensor] : inputs) {
    input_bytes += tensor.byte_count();
  }
  const Limit::Charge charge(*budget_, input_bytes);

  const TensorFactory memory(budget_, Purpose::arena);
  std::vector<Tensor> outputs =
      Execution(constants_, memory, *threads_, observer).run(*schedule_, std::move(arranged));
  for (Tensor& output : outputs) {
    if (output.owner().use_count() != 1) {
      output = TensorFactory(budget_, Purpose::output).copy(output);
    }
  }
  return outputs;
}

MemoryUsage Program::memory() const {
  const AllocatorStatistics statistics = budget_->statistics();
  return {statistics.used_bytes, statistics.peak_bytes, budget_->limit_bytes()};
}

}  // namespace tare::internal
