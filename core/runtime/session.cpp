#include "tare/session.h"

#include "core/import/import.h"
#include "core/runtime/program.h"

namespace tare {

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : program_(std::make_shared<const internal::Program>(internal::import_model(model),
                                                         internal::ProgramOptions{options})) {}

const std::vector<Port>& Session::inputs() const { return program_->model().inputs; }

const std::vector<Port>& Session::outputs() const { return program_->model().outputs; }

TensorMap Session::run(const TensorMap& inputs) const {
  const std::vector<Tensor> tensors = program_->run(inputs);
  TensorMap named;
  for (size_t index = 0; index < tensors.size(); ++index) {
    named.emplace(outputs()[index].name, tensors[index]);
  }
  return named;
}

MemoryUsage Session::memory() const { return program_->memory(); }

void Session::trim() const { program_->memory_source().allocator->trim(); }

}  // namespace tare
