#include "core/runtime/program.h"

#include <algorithm>

#include "core/base/join.h"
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

void check_placement(std::string_view name, const Tensor& tensor, Device device) {
  TARE_CHECK(has_values(tensor) && tensor.layout() == Layout::row_major &&
                 (is_on_host(tensor) || tensor.device() == device),
             "'{}': expected row-major data in host memory{}", name,
             device.kind == DeviceKind::cpu ? "" : " or on " + device.name());
}

}  // namespace

Program::Program(Model model, const ProgramOptions& options)
    : device_(options.session.device),
      allows_tf32_(options.session.allow_tf32),
      memory_(options.session),
      threads_(start_threads(options.session.threads)),
      model_(std::move(model)) {
  const SessionOptions& session = options.session;
  check_model(model_);
  for (const auto& [name, shape] : session.expected_shapes) {
    const Port& port = input_named(model_, name);
    check_input(port, port.type, shape);
  }
  run_passes(model_, {memory_.host(Purpose::weights), device_.kind, session.expected_shapes,
                      options.preferred_engines, session.optimize});
  load_weights();

  // This closes the model's files, and frees what only the passes needed.
  model_.defaults.clear();
  for (Value& value : model_.values) {
    value.constant = nullptr;
  }
}

void Program::load_weights() {
  const TensorFactory host = memory_.host(Purpose::weights);
  std::optional<DeviceQueue> queue;
  if (const DeviceMemory* memory = memory_.device()) {
    queue.emplace(*memory, Purpose::weights);
    wait_on_close_ = {nullptr,
                      [device = memory->device](void*) { device->wait_for_all_streams(); }};
  }
  WeightLoader weights(model_, host, *threads_, queue ? &*queue : nullptr);
  schedule_ = std::make_unique<Schedule>(model_, model_.graph, weights);
  for (const ConstantPointer& fallback : model_.defaults) {
    Tensor tensor = fallback ? fallback->load(host) : Tensor();
    defaults_.push_back(queue && fallback ? queue->upload(tensor) : std::move(tensor));
  }
  if (queue) {
    queue->finish();
  }
  constants_ = weights.take_constants();
}

std::vector<std::string> Program::cpu_fallbacks() const {
  std::vector<std::string> names;
  for_each_node(model_.graph, [&](const Node& node) {
    if (node.engine && node.engine->device != device_.kind && !node.engine->works_anywhere) {
      names.push_back(node.name);
    }
  });
  return names;
}

std::vector<Tensor> Program::arrange_inputs(const TensorMap& inputs) const {
  for (const auto& [name, tensor] : inputs) {
    check_input(input_named(model_, name), tensor.type(), tensor.shape());
    check_placement(name, tensor, device_);
  }
  std::vector<Tensor> arranged = defaults_;
  for (size_t index = 0; index < arranged.size(); ++index) {
    const Port& port = model_.inputs[index];
    if (const auto given = inputs.find(port.name); given != inputs.end()) {
      // Without its owner, a tensor is never written to and never handed back.
      const Tensor& tensor = given->second;
      arranged[index] = Tensor(tensor.type(), tensor.shape(), const_cast<void*>(tensor.data()), {},
                               tensor.device());
    }
    TARE_CHECK(is_present(arranged[index]), "the input '{}' is missing; expected {}", port.name,
               describe(port));
  }
  return arranged;
}

std::vector<Tensor> Program::run(const TensorMap& inputs, const RunOptions& options,
                                 const RunProbes& probes) const {
  std::vector<Tensor> tensors = arrange_inputs(inputs);
  for (const auto& [name, buffer] : options.output_buffers) {
    TARE_CHECK(std::ranges::count(model_.outputs, name, &Port::name) > 0,
               "the model has no output named '{}'; it gives: {}", name,
               join(model_.outputs, &Port::name));
    check_placement(name, buffer, device_);
  }
  const auto charge = memory_.charge(inputs);

  std::optional<DeviceQueue> own_queue;
  if (const DeviceMemory* memory = memory_.device()) {
    own_queue.emplace(*memory, Purpose::arena, options.stream).allows_tf32 = allows_tf32_;
  }
  DeviceQueue* const queue = own_queue ? &*own_queue : nullptr;
  RunValues values(constants_, queue);
  for (size_t index = 0; queue != nullptr && index < tensors.size(); ++index) {
    if (is_on_host(tensors[index])) {
      values.set_host_copy(model_.graph.inputs[index], tensors[index]);
      tensors[index] = queue->upload(tensors[index]);
    }
  }

  const TensorFactory host = memory_.host(Purpose::arena);
  tensors = Execution(values, host, *threads_, queue, probes.observer)
                .run(*schedule_, std::move(tensors));
  for (size_t index = 0; index < tensors.size(); ++index) {
    tensors[index] = deliver(model_.outputs[index], tensors[index], options, queue);
  }
  if (queue != nullptr) {
    queue->finish();
    if (probes.counts != nullptr) {
      *probes.counts = queue->stream().counts;
    }
  }
  return tensors;
}

/// Puts a result where the caller wants it, in bytes that nothing else has.
Tensor Program::deliver(const Port& port, const Tensor& result, const RunOptions& options,
                        DeviceQueue* queue) const {
  const bool wanted_on_host = queue == nullptr || !options.outputs_on_device;
  Tensor output;
  if (const auto given = options.output_buffers.find(port.name);
      given != options.output_buffers.end()) {
    const Tensor& buffer = given->second;
    TARE_CHECK(buffer.type() == result.type() && buffer.element_count() >= result.element_count(),
               "output '{}' is {}, which does not fit in its buffer of {}", port.name,
               describe(result), describe(buffer));
    output = view_as(buffer, result.shape());
  } else if (result.owner().use_count() == 1 && is_on_host(result) == wanted_on_host) {
    return result;
  } else {
    output = (wanted_on_host ? memory_.host(Purpose::output) : queue->memory())
                 .make(result.type(), result.shape());
  }
  if (queue == nullptr || (is_on_host(result) && is_on_host(output))) {
    copy_bytes(result.data(), result.byte_count(), output.data());
  } else {
    queue->copy(result, output);
  }
  return output;
}

}  // namespace tare::internal
