#include "core/plan/stage.h"

namespace tare::internal {
namespace {

void* address_of(const Stage& stage, const Reference& reference, const Tensor& block) {
  const std::byte* start = reference.place == Reference::Place::literal
                               ? stage.literals.data()
                               : elements<std::byte>(block);
  return start != nullptr ? const_cast<std::byte*>(start) + reference.offset : nullptr;
}

Device side_of(const Operand& operand, const RunValues& values) {
  return operand.is_on_host ? Device() : values.device();
}

}  // namespace

Tensor Stage::share(OperandId id, const RunValues& values) const {
  const Operand& operand = operands[id];
  if (operand.type == DataType::undefined) {
    return {};
  }
  const Tensor& block = values[operand.reference];
  return {operand.type,  shapes[operand.shape],    address_of(*this, operand.reference, block),
          block.owner(), side_of(operand, values), operand.layout};
}

uint64_t Stage::footprint_bytes() const {
  constexpr uint64_t bytes_of_a_bound_kernel = 128;
  const auto bytes_of = [](const auto& list) { return std::span(list).size_bytes(); };
  uint64_t programs = 0;
  for (const Instruction& instruction : instructions) {
    const auto* launch = std::get_if<Instruction::Launch>(&instruction.action);
    programs += launch != nullptr && launch->program ? launch->program->footprint_bytes() : 0;
  }
  return sizeof(Stage) + programs + bytes_of(guards.values) + guards.expected.size() +
         bytes_of(instructions) + instructions.size() * bytes_of_a_bound_kernel +
         bytes_of(operands) + bytes_of(shapes) + literals.size() + bytes_of(arena_buffers) +
         bytes_of(segments);
}

void OperandTensors::share(const Stage& stage, const OperandList& list, const RunValues& values) {
  tensors_.clear();
  for (OperandId id = list.first; id < list.first + list.size(); ++id) {
    tensors_.push_back(stage.share(id, values));
  }
  point_to_inputs(list);
}

void OperandTensors::borrow(const Stage& stage, const OperandList& list, const RunValues& values) {
  tensors_.clear();
  for (const Operand& operand : std::span(stage.operands).subspan(list.first, list.size())) {
    if (operand.type == DataType::undefined) {
      tensors_.emplace_back();
    } else {
      tensors_.emplace_back(operand.type, stage.shapes[operand.shape],
                            address_of(stage, operand.reference, values[operand.reference]),
                            nullptr, side_of(operand, values), operand.layout);
    }
  }
  point_to_inputs(list);
}

void OperandTensors::point_to_inputs(const OperandList& list) {
  list_ = list;
  inputs_.clear();
  for (const Tensor& tensor : std::span(tensors_).first(list.input_count)) {
    inputs_.push_back(is_present(tensor) ? &tensor : nullptr);
  }
}

}  // namespace tare::internal
