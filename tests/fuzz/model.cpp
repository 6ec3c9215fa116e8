// Whatever an importer accepts loads and runs, or is refused.
#include "allocators/system.h"
#include "core/run/program.h"
#include "tests/fuzz/fuzz.h"

namespace tare::internal {
namespace {

/// Zeros for each input that has no default, with 2 for a free size.
TensorMap inputs_for(const Model& model) {
  TensorMap inputs;
  for (const Port& port : model.inputs) {
    if (port.has_default) {
      continue;
    }
    Shape shape = port.shape ? Shape() : Shape{1, 3, 8, 8};
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(dimension.size.value_or(2));
    }
    Tensor& tensor = inputs[port.name] = test_memory().make(port.type, shape);
    std::fill_n(elements<char>(tensor), tensor.byte_count(), 0);
  }
  return inputs;
}

}  // namespace

void load_and_run(Model model, size_t variant) {
  static const Registration exact_blocks = register_allocator(
      {"exact", MemoryKind::host, -1, [](const AllocatorQuery&) { return small_heap(); }});
  static const Registration pooled =
      register_allocator({"pooled", MemoryKind::host, -2, [](const AllocatorQuery&) {
                            return std::make_shared<SystemAllocator>();
                          }});
  constexpr uint64_t limit = 2 * mebibyte;
  const TensorMap inputs = inputs_for(model);
  // The pool hides an overrun from the sanitizer, but only it has arenas and their plans.
  const Program program(std::move(model), {{.threads = 1,
                                            .memory_limit = limit,
                                            .allocator = variant % 3 != 0 ? "exact" : "pooled",
                                            .optimize = variant % 4 != 0,
                                            .timeout = std::chrono::milliseconds(100)}});
  const std::vector<Tensor> outputs = program.run(inputs);
  require(program.memory().usage().peak_bytes <= limit, "a run keeps to its limit");
  for (size_t index = 0; index < outputs.size(); ++index) {
    require(
        has_values(outputs[index]) && outputs[index].type() == program.model().outputs[index].type,
        "an output has values of its declared type");
  }
}

}  // namespace tare::internal
