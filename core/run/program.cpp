#include "core/run/program.h"

#include <algorithm>

#include "core/base/byte_size.h"
#include "core/graph/ports.h"
#include "core/plan/max_batch.h"
#include "core/run/loading_store.h"
#include "core/run/replay.h"
#include "core/tensor/booleans.h"

namespace tare::internal {
namespace {

void check_placement(std::string_view name, const Tensor& tensor, Device device,
                     bool is_a_cache = false) {
  TARE_CHECK(has_values(tensor) && (tensor.layout() == Layout::row_major || is_a_cache) &&
                 (is_on_host(tensor) || tensor.device() == device),
             "'{}': expected row-major data in host memory{}", name,
             device.kind == DeviceKind::cpu ? "" : " or on " + device.name());
}

/// A device's booleans are always copied, since looking at them would take a wait.
Tensor normal_copy_on_device(const Tensor& booleans, const DeviceQueue& queue) {
  Tensor copy = queue.memory().make(booleans.type(), booleans.shape());
  queue.stream().copy_booleans(booleans.data(), booleans.byte_count(), copy.data());
  return copy;
}

bool any_on_device(const TensorMap& tensors) {
  return !std::ranges::all_of(tensors, is_on_host, &TensorMap::value_type::second);
}

/// Enough for a hundred shapes of a small model, and for several of a model of any size.
uint64_t room_for_stages(const Model& model) {
  uint64_t bytes = 6 * mebibyte;
  for_each_node(model.graph, [&](const Node& /*node*/) { bytes += 4 * kibibyte; });
  return bytes;
}

bool wants_outputs_on_host(const RunOptions& options, const DeviceQueue* queue) {
  return queue == nullptr || !options.outputs_on_device;
}

Tensor copied_to(Tensor output, const Tensor& result, DeviceQueue* queue) {
  if (queue == nullptr || (is_on_host(result) && is_on_host(output))) {
    copy_bytes(result.data(), result.byte_count(), output.data());
  } else {
    queue->copy(result, output);
  }
  return output;
}

}  // namespace

Program::Program(Model model, const ProgramOptions& options)
    : device_(options.session.device),
      may_trade_(options.session.fit),
      allows_rounding_(options.session.allow_tf32),
      timeout_(options.session.timeout),
      seed_(options.session.seed),
      memory_(options.session),
      threads_(start_threads(options.session.threads)),
      uses_arenas_(options.uses_arenas && memory_.allows_arenas()) {
  TARE_CHECK(!timeout_ || timeout_->count() > 0, "expected a timeout of more than 0 seconds");
  Planner::Choice choice = choose(std::move(model), options);
  const MemoryPlan plan = std::move(choice.plan);
  const auto shortage = [&] { return does_not_fit(plan, device_, memory_.limit_bytes()); };
  if ((options.must_fit ? plan.least_bytes : plan.weights_bytes) > memory_.limit_bytes()) {
    throw shortage();
  }
  lean_nodes_ = plan.lean_nodes;
  try {
    load(std::move(choice), options.session);
  } catch (const OutOfMemory&) {
    if (plan.total_bytes > memory_.limit_bytes()) {
      throw shortage();
    }
    throw;
  }
  stages_ = std::make_unique<StageCache>(room_for_stages(executable_->model));
  if (options.session.graphs && memory_.device() != nullptr) {
    graphs_ = std::make_unique<GraphCache>();
  }
}

Planner::Choice Program::choose(Model model, ProgramOptions options) const {
  options.uses_arenas = uses_arenas_;
  const auto choose_with = [&](Model source, const std::shared_ptr<Allocator>& allocator) {
    return Planner(std::move(source), options, allocator, memory_.unbudgeted(), threads_)
        .choose(options.session.expected_shapes, memory_.limit_bytes());
  };
  if (!options.session.memory_limit) {
    return choose_with(std::move(model), memory_.host_allocator());
  }
  try {
    return choose_with(model, memory_.host_allocator());
  } catch (const OutOfMemory&) {
    // Even the passes' few constants are too much.
    const MemoryPlan plan = choose_with(std::move(model), memory_.unbudgeted()).plan;
    if (plan.total_bytes > memory_.limit_bytes()) {
      throw does_not_fit(plan, device_, memory_.limit_bytes());
    }
    throw;
  }
}

void Program::load(Planner::Choice choice, const SessionOptions& options) {
  if (const DeviceMemory* memory = memory_.device()) {
    wait_on_close_ = {nullptr, [device = memory->device](void*) { device->wait_for_runs(); }};
  }
  weight_file_ = std::make_unique<WeightFile>(choice.weights);
  LoadingStore store(options, choice, memory_, *weight_file_, *threads_);
  executable_ = std::make_unique<Executable>(std::move(choice.model), device_, store, *threads_,
                                             choice.weights.made);
  store.finish(*executable_);
  fit_ = std::move(choice.fit);
  trades_ = fit_ != Fit();
}

MemoryPlan Program::plan_with(const Fit& fit, const ShapeMap& shapes, bool counts_loading) const {
  MemoryPlan plan = plan_run(*executable_, all_input_shapes(model(), shapes),
                             {.threads = *threads_,
                              .host_memory = {memory_.unbudgeted(), Purpose::arena},
                              .uses_arenas = uses_arenas_,
                              .fit = fit,
                              .counts_loading = counts_loading});
  plan.lean_nodes = lean_nodes_;
  return plan;
}

Fitting Program::fitting_for(const ShapeMap& shapes) const {
  return {*executable_, [this, shapes](const Fit& fit) { return plan_with(fit, shapes); },
          fit_.streamed};
}

MemoryPlan Program::plan(const ShapeMap& shapes) const {
  if (!may_trade_) {
    return plan_with(fit_, shapes, true);
  }
  const std::scoped_lock lock(refitting_);
  const MemoryPlan as_it_is = plan_with(fit_, shapes, true);
  return as_it_is.total_bytes <= memory_.limit_bytes()
             ? as_it_is
             : fitting_for(shapes).within(memory_.limit_bytes()).plan;
}

int64_t Program::max_batch(const ShapeMap& shapes) const {
  return largest_batch(model(), shapes, 0, memory_.room_for_runs(),
                       [&](const ShapeMap& batch) { return plan(batch); });
}

void Program::trim() const {
  stages_->clear();
  if (graphs_) {
    graphs_->clear();
  }
  memory_.trim();
}

std::vector<std::string> Program::cpu_fallbacks() const { return executable_->cpu_fallbacks; }

std::vector<Tensor> Program::arrange_inputs(const TensorMap& inputs) const {
  for_each_given(model(), inputs, [&](const Port& port, const Tensor& tensor) {
    check_input(port, tensor.type(), tensor.shape());
    check_placement(port.name, tensor, executable_->device,
                    tensor.layout() == Layout::tokens_first);
  });
  std::vector<Tensor> arranged = executable_->defaults;
  for (size_t index = 0; index < arranged.size(); ++index) {
    const Port& port = model().inputs[index];
    if (const auto given = inputs.find(port.name); given != inputs.end()) {
      arranged[index] = borrow(given->second);
    }
    TARE_CHECK(is_present(arranged[index]), "the input '{}' is missing; expected {}", port.name,
               describe(port));
  }
  return arranged;
}

std::vector<Tensor> Program::run(const TensorMap& inputs, const RunOptions& options,
                                 const RunProbes& probes) const {
  const Stopper stopper(timeout_, options.should_stop);
  // Once, so that a run that starts again for lack of memory draws the same numbers.
  const Draws draws(seed_, probes.run_number ? *probes.run_number : run_count_++);
  const uint64_t limit = memory_.limit_bytes();
  CacheMemory caches(*executable_, inputs, options.output_buffers,
                     limit - std::min(limit, memory_.usage().used_bytes));
  Turns::Turn turn(turns_, share_of(inputs), stopper);
  for (Remedies tried;;) {
    tried.refusals_with_slack = memory_.refusals_with_slack();
    tried.used_bytes = memory_.usage().used_bytes;
    try {
      return perform(inputs, options, probes, stopper, draws, caches);
    } catch (const OutOfMemory&) {
      if (!caches.stop_leaving_room() && !relieve_shortage(inputs, turn, stopper, tried)) {
        throw;
      }
    }
  }
}

std::vector<Tensor> Program::perform(const TensorMap& inputs, const RunOptions& options,
                                     const RunProbes& probes, const Stopper& stopper, Draws draws,
                                     const CacheMemory& caches) const {
  std::vector<Tensor> tensors = arrange_inputs(inputs);
  for (const auto& [name, buffer] : options.output_buffers) {
    output_named(model(), name);
    check_placement(name, buffer, executable_->device);
  }
  const auto charge = memory_.charge(inputs);

  std::vector<Tensor> booleans;  // They outlive the queue, which may be reading them.
  std::optional<DeviceQueue> own_queue;
  if (const DeviceMemory* memory = memory_.device()) {
    own_queue.emplace(*memory, Purpose::arena, options.stream).allows_rounding = allows_rounding_;
    // To its device, a null stream is the default one, and a caller may well mean that.
    if (options.stream == nullptr &&
        (any_on_device(inputs) || any_on_device(options.output_buffers))) {
      own_queue->stream().follow_default_stream();
    }
  }
  DeviceQueue* const queue = own_queue ? &*own_queue : nullptr;
  RunValues values(*executable_);
  std::vector<Tensor> uploads;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const ValueId id = model().graph.inputs[index];
    const bool is_given = inputs.contains(model().inputs[index].name);
    if (Tensor& input = tensors[index]; is_given && input.type() == DataType::boolean) {
      // The budget counts either the caller's tensor or its copy, as the plan does.
      input = borrow(queue != nullptr && !is_on_host(input)
                         ? uploads.emplace_back(normal_copy_on_device(input, *queue))
                         : booleans.emplace_back(with_normal_booleans(
                               input, {memory_.unbudgeted(), Purpose::arena})));
    }
    if (queue != nullptr && is_on_host(tensors[index])) {
      // It stays for the whole run, as the caller's own does, and leaves no hole in the heap.
      values.hold({Reference::Place::mirror, id}, tensors[index]);
      tensors[index] = borrow(uploads.emplace_back(queue->upload(tensors[index])));
    }
    if (is_given) {
      values.set(id, std::move(tensors[index]));
    } else {
      values.set_default(index);
    }
  }

  const TensorFactory host = memory_.host(Purpose::arena);
  const TensorFactory outputs = output_memory(options, queue);
  const Schedule& schedule = *executable_->schedule;
  Replay replay({*executable_, *stages_, graphs_.get(), uses_arenas_, *threads_, host, outputs,
                 caches, wants_outputs_on_host(options, queue), queue, probes.observer, stopper,
                 fit_, *weight_file_, draws},
                values);
  if (memory_.usage().limit_bytes && !executable_->delegate && !schedule.steps.empty()) {
    memory_.expect_room(replay.stage_at(schedule, 0)->peak_bytes);
  }
  tensors = replay.run();
  deliver(tensors, options, outputs, queue);
  if (queue != nullptr) {
    queue->finish();
    if (probes.counts != nullptr) {
      *probes.counts = queue->stream().counts;
    }
  }
  return tensors;
}

TensorFactory Program::output_memory(const RunOptions& options, const DeviceQueue* queue) const {
  return wants_outputs_on_host(options, queue) ? memory_.host(Purpose::output)
                                               : queue->memory_for(Purpose::output);
}

/// Puts each result where the caller wants it, in bytes that nothing else has.
void Program::deliver(std::vector<Tensor>& results, const RunOptions& options,
                      const TensorFactory& memory, DeviceQueue* queue) const {
  const bool wanted_on_host = wants_outputs_on_host(options, queue);
  for (size_t index = 0; index < results.size(); ++index) {
    Tensor& result = results[index];
    if (!options.output_buffers.contains(model().outputs[index].name) &&
        (!is_sole_owner(result) || is_on_host(result) != wanted_on_host)) {
      result = copied_to(memory.make(result.type(), result.shape()), result, queue);
    }
  }
  // Last, since a run that lacks memory may start again, and a buffer may be one of its inputs.
  for (size_t index = 0; index < results.size(); ++index) {
    const std::string& name = model().outputs[index].name;
    if (const auto given = options.output_buffers.find(name);
        given != options.output_buffers.end()) {
      const Tensor& buffer = given->second;
      Tensor& result = results[index];
      TARE_CHECK(buffer.type() == result.type() && buffer.element_count() >= result.element_count(),
                 "output '{}' is {}, which does not fit in its buffer of {}", name,
                 describe(result), describe(buffer));
      const Tensor view = view_as(buffer, result.shape());
      result = view.data() == result.data() ? view : copied_to(view, result, queue);
    }
  }
}

}  // namespace tare::internal
