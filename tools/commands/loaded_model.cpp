#include "tools/commands/loaded_model.h"

#include <algorithm>

#include "core/base/byte_size.h"
#include "core/device/allocator_registry.h"
#include "core/graph/ports.h"
#include "core/import/import.h"
#include "core/memory/process_heap.h"
#include "core/passes/check.h"
#include "core/tensor/floats.h"

namespace tare::internal {

namespace {

/// Those of the largest request, or of the largest part of it that one device gets.
ShapeMap expected_shapes(const Model& model, const std::vector<CommandInputs>& requests,
                         std::optional<int> batch_axis, int64_t devices) {
  const auto bytes_of = [](const CommandInputs& request) {
    uint64_t bytes = 0;
    for (const auto& [name, tensor] : request.tensors) {
      bytes += tensor.byte_count();
    }
    return bytes;
  };
  ShapeMap shapes = shapes_of(std::ranges::max_element(requests, {}, bytes_of)->tensors);
  for_each_given(model, shapes, [&](const Port& port, Shape& shape) {
    if (const int axis = batch_axis.value_or(-1);
        axis >= 0 && axis < shape.rank() && (!port.shape || !(*port.shape)[axis].size)) {
      shape[axis] = ceil_divide(shape[axis], devices);
    }
  });
  return shapes;
}

/// The options with the limit, once the devices have been configured for it.
ProgramOptions configure_all(std::span<const Device> devices, const Arguments& arguments) {
  ProgramOptions options = program_options(arguments);
  for (const Device device : devices) {
    const std::optional<uint64_t> limit = configure(device, arguments).limit_bytes;
    if (!arguments.memory_limit.empty()) {
      // Each session brings this down to its own device's limit.
      options.session.memory_limit = std::max(options.session.memory_limit, limit);
    }
  }
  return options;
}

}  // namespace

std::vector<Device> chosen_devices(const Arguments& arguments) {
  if (arguments.num_gpus || !arguments.tpu.empty()) {
    return create_strategy(arguments.tpu, arguments.num_gpus.value_or(0)).devices;
  }
  return {Device::parse(arguments.device)};
}

DeviceInfo configure(Device device, const Arguments& arguments) {
  const uint64_t total = device_info(device).total_bytes;
  DeviceOptions options{
      .allow_growth = arguments.allow_growth,
      .allocator = std::string(forced_for(MemoryKind::device, device, arguments.allocator))};
  if (!arguments.memory_limit.empty()) {
    options.memory_limit = parse_bytes(arguments.memory_limit, total);
  }
  return configure_device(device, options);
}

ProgramOptions program_options(const Arguments& arguments) {
  return {
      .session = {.threads = arguments.threads,
                  .allocator = arguments.allocator,
                  .optimize = arguments.optimize,
                  .allow_tf32 = arguments.tf32,
                  .timeout = std::optional<std::chrono::duration<double>>(arguments.timeout),
                  .graphs = !arguments.no_graphs,
                  .precision = arguments.precision.empty() ? DataType::float32
                                                           : precision_named(arguments.precision),
                  .keep_float32 = arguments.keep_float32,
                  .fit = arguments.fit,
                  .weights_cache = arguments.weights_cache,
                  .map_weights = arguments.map_weights,
                  .seed = arguments.seed},
      .preferred_engines = arguments.engines,
      .must_fit = true};
}

ProgramOptions configure_one(const Arguments& arguments) {
  const std::vector<Device> devices = chosen_devices(arguments);
  TARE_CHECK(devices.size() == 1 || !arguments.tpu.empty(),
             "this command runs on one device; name it with --device");
  ProgramOptions options = configure_all(std::span(devices).first(1), arguments);
  options.session.device = devices.front();
  options.session.seed = arguments.seed.value_or(0);
  return options;
}

LoadedModel::LoadedModel(const Arguments& arguments, MissingInputs missing)
    : batch_axis_(arguments.batch_axis) {
  const std::vector<Device> devices = chosen_devices(arguments);
  ProgramOptions options = configure_all(devices, arguments);

  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  Model model = import_model(arguments.model);
  require_operators(model);
  load_time_ = Clock::now() - start;

  // The CPU's limit counts inputs only while they run, so until then they must take no room from
  // the allocator. A GPU copies them faster from the allocator's page-locked memory.
  const Device device = devices.front();
  const TensorFactory memory(device.kind == DeviceKind::cpu
                                 ? process_heap()
                                 : host_memory(device, arguments.allocator).allocator,
                             Purpose::output);
  requests_ = read_requests(model, arguments, memory);
  if (missing == MissingInputs::seed) {
    add_seeded_inputs(model, arguments, memory, requests_.front().tensors);
  }
  options.session.expected_shapes =
      expected_shapes(model, requests_, batch_axis_, std::ssize(devices));
  start = Clock::now();
  replicas_ = std::make_unique<Replicas>(std::move(model), devices, options);
  load_time_ += Clock::now() - start;
}

MemoryUsage LoadedModel::memory() const {
  MemoryUsage highest = program().memory().usage();
  for (const auto& replica : replicas_->programs()) {
    highest = std::ranges::max(highest, replica->memory().usage(), {}, &MemoryUsage::peak_bytes);
  }
  return highest;
}

std::vector<std::vector<Tensor>> LoadedModel::run() const {
  if (batch_axis_) {
    return {replicas_->run_split(requests_.front().tensors, *batch_axis_)};
  }
  if (requests_.size() == 1) {
    return {program().run(requests_.front().tensors)};
  }
  std::vector<TensorMap> inputs(requests_.size());
  std::ranges::transform(requests_, inputs.begin(), &CommandInputs::tensors);
  return replicas_->run_each(inputs);
}

}  // namespace tare::internal
