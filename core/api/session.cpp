#include "tare/session.h"

#include "core/base/check.h"
#include "core/import/import.h"
#include "core/plan/max_batch.h"
#include "core/run/replicas.h"

namespace tare {

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : program_(std::make_shared<const internal::Program>(internal::import_model(model),
                                                         internal::ProgramOptions{options})) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options) {
  const auto file = std::make_shared<const internal::File>("the model's bytes", model);
  program_ = std::make_shared<const internal::Program>(internal::import_onnx_file(file),
                                                       internal::ProgramOptions{options});
  TARE_CHECK_AS(internal, file.use_count() == 1, "the session still refers to the model's bytes");
}

const std::vector<Port>& Session::inputs() const { return program_->model().inputs; }

const std::vector<Port>& Session::outputs() const { return program_->model().outputs; }

const ModelMetadata& Session::metadata() const { return program_->model().metadata; }

TensorMap Session::run(const TensorMap& inputs, const RunOptions& options) const {
  return by_name(program_->model(), program_->run(inputs, options));
}

MemoryUsage Session::memory() const { return program_->memory().usage(); }

MemoryPlan Session::plan(const ShapeMap& shapes) const { return program_->plan(shapes); }

int64_t Session::max_batch(const ShapeMap& shapes) const { return program_->max_batch(shapes); }

std::string Session::host_allocator() const { return program_->memory().host_allocator_name(); }

std::vector<std::string> Session::cpu_fallbacks() const { return program_->cpu_fallbacks(); }

void Session::trim() const { program_->trim(); }

MemoryPlan plan_memory(const std::filesystem::path& model, const SessionOptions& options) {
  return internal::Planner(internal::import_model(model), {options})
      .plan(options.expected_shapes, options.memory_limit);
}

int64_t max_batch(const std::filesystem::path& model, const SessionOptions& options) {
  return internal::Planner(internal::import_model(model), {options})
      .max_batch(options.expected_shapes, 0,
                 internal::usable_bytes(options.device, options.memory_limit));
}

MirroredSession::MirroredSession(const std::filesystem::path& model, const Strategy& strategy,
                                 const SessionOptions& options)
    : replicas_(std::make_shared<const internal::Replicas>(
          internal::import_model(model), strategy.devices, internal::ProgramOptions{options})) {}

std::vector<TensorMap> MirroredSession::run_each(const std::vector<TensorMap>& requests,
                                                 const ShouldStop& should_stop) const {
  std::vector<TensorMap> results;
  results.reserve(requests.size());
  for (const std::vector<Tensor>& outputs : replicas_->run_each(requests, should_stop)) {
    results.push_back(by_name(replicas_->programs().front()->model(), outputs));
  }
  return results;
}

TensorMap MirroredSession::run_split(const TensorMap& batch, int axis,
                                     const ShouldStop& should_stop) const {
  return by_name(replicas_->programs().front()->model(),
                 replicas_->run_split(batch, axis, should_stop));
}

}  // namespace tare
