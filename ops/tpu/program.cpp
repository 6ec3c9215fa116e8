// A program's arguments and results are flat, and are reshaped inside it. Weights keep their
// shapes, so that the device lays them out once. A last result says which faults the data has
// raised.
#include "ops/tpu/program.h"

#include <unordered_map>

#include "core/op/device_queue.h"
#include "ops/tpu/form.h"

namespace tare::internal::tpu {
namespace {

struct Source {
  std::string text;
  /// For each parameter: a weight, or null for the next argument.
  std::vector<PJRT_Buffer*> parameters;
  uint64_t weights_bytes = 0;
  /// Each with its node's label.
  std::vector<std::string> fault_messages;
  size_t node_count = 0;
};

class StablehloProgram final : public DelegatedProgram {
 public:
  StablehloProgram(Chip chip, Source source) : chip_(std::move(chip)), source_(std::move(source)) {}

  size_t node_count() const override { return source_.node_count; }
  uint64_t footprint_bytes() const override {
    return source_.text.capacity() + std::span(source_.parameters).size_bytes();
  }

  uint64_t working_bytes() const override {
    const uint64_t bytes = chip_.programs->compiled(source_.text).bytes;
    return bytes - std::min(bytes, source_.weights_bytes);
  }

  void run(KernelContext& context) const override {
    const CompiledProgram program = chip_.programs->compiled(source_.text);
    TARE_CHECK_AS(
        device,
        program.result_count == context.output_count() + (source_.fault_messages.empty() ? 0 : 1),
        "the PJRT plug-in has compiled a program with {} results", program.result_count);
    std::vector<DeviceBuffer> uploads;
    std::vector<PJRT_Buffer*> parameters = source_.parameters;
    for (PJRT_Buffer*& parameter : parameters) {
      if (parameter == nullptr) {
        const Tensor& argument = context.input(uploads.size());
        uploads.push_back(chip_.client.upload(argument, {argument.element_count()}, chip_.index));
        parameter = uploads.back().get();
      }
    }
    const std::vector<DeviceBuffer> results = chip_.client.run(program, parameters, chip_.index);
    if (!source_.fault_messages.empty()) {
      report_faults(results.back().get(), context.host().memory());
    }
    for (size_t index = 0; index < context.output_count(); ++index) {
      chip_.client.download(results[index].get(), context.output(index));
    }
  }

 private:
  void report_faults(PJRT_Buffer* flags, const TensorFactory& memory) const {
    Tensor raised = memory.make(DataType::uint8, {std::ssize(source_.fault_messages)});
    chip_.client.download(flags, raised);
    for (size_t index = 0; index < source_.fault_messages.size(); ++index) {
      if (elements<uint8_t>(raised)[index] != 0) {
        throw LateError(ErrorCode::invalid_argument, source_.fault_messages[index]);
      }
    }
  }

  Chip chip_;
  Source source_;
};

class StablehloWriter final : public ProgramWriter {
 public:
  explicit StablehloWriter(Chip chip) : chip_(std::move(chip)) {}

  void add_argument(ValueId id, const Tensor& like) override {
    arrays_[id] = reshape(function_.argument(like.type(), {like.element_count()}), like.shape());
    source_.parameters.push_back(nullptr);
  }

  void add_weight(ValueId id, const Tensor& weight) override {
    arrays_[id] = function_.argument(weight.type(), weight.shape());
    source_.parameters.push_back(static_cast<PJRT_Buffer*>(const_cast<void*>(weight.data())));
    source_.weights_bytes += weight.byte_count();
  }

  void embed(ValueId id, const Tensor& elements) override {
    arrays_[id] = function_.constant(elements);
  }

  void add_view(ValueId id, ValueId source, const Shape& shape) override {
    arrays_[id] = reshape(arrays_.at(source), shape);
  }

  void add_node(const Node& node, const KernelShapes& shapes) override {
    std::vector<hlo::Array> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) {
      inputs.push_back(arrays_.contains(id) ? arrays_.at(id) : hlo::Array());
    }
    hlo::FormContext context(function_, node, shapes, std::move(inputs));
    context.give(0, hlo::form_of(node)(context));
    for (const auto& [index, array] : context.other_outputs) {
      if (node.has_output(index)) {
        const Tensor& like = shapes.output(index);
        arrays_[node.outputs[index]] = reshape(convert_to(like.type(), array), like.shape());
      }
    }
    for (const hlo::Fault& fault : context.faults) {
      faults_.push_back(fault.is_raised);
      source_.fault_messages.push_back(node.label() + ": " + fault.message);
    }
    ++source_.node_count;
  }

  std::shared_ptr<const DelegatedProgram> finish(std::span<const ValueId> results) && override {
    std::vector<hlo::Array> flat;
    for (const ValueId id : results) {
      flat.push_back(reshape(arrays_.at(id), {arrays_.at(id).shape.element_count()}));
    }
    if (!faults_.empty()) {
      flat.push_back(hlo::join_along(faults_, 0));
    }
    source_.text = function_.text(flat);
    return std::make_shared<StablehloProgram>(std::move(chip_), std::move(source_));
  }

 private:
  Chip chip_;
  hlo::Function function_;
  std::unordered_map<ValueId, hlo::Array> arrays_;
  std::vector<hlo::Array> faults_;
  Source source_;
};

}  // namespace

std::unique_ptr<ProgramWriter> begin_program_on(Chip chip) {
  return std::make_unique<StablehloWriter>(std::move(chip));
}

}  // namespace tare::internal::tpu
