#include "core/plan/bands/step_log.h"

#include <algorithm>

#include "core/tensor/axes.h"

namespace tare::internal {

RowLayout::RowLayout(const Tensor& tensor, int axis)
    : row_bytes(strides_of(tensor.shape(), tensor.layout())[axis] * size_of(tensor.type())),
      outer(tensor.byte_count() / row_bytes / tensor.shape()[axis]) {}

StepLog::StepLog(std::span<const Step> steps, const Fit& fit, Device device)
    : fit_(fit), device_(device), steps_(steps) {
  for (const Step& step : steps) {
    entries_.push_back({&step});
  }
}

StepLog::Entry* StepLog::find(const Step& step) {
  const bool is_own =
      !std::less()(&step, steps_.data()) && std::less()(&step, steps_.data() + steps_.size());
  return is_own ? &entries_[&step - steps_.data()] : nullptr;
}

void StepLog::note(ValueId id, const Tensor& tensor, Device device) {
  if (id != no_value && is_present(tensor)) {
    tensors_.try_emplace(id, tensor.type(), tensor.shape(), nullptr, nullptr, device,
                         tensor.layout());
  }
}

void StepLog::note_view(Entry& entry, Inputs inputs, const Tensor& output) {
  const Node& node = entry.step->node();
  entry.is_view = true;
  note(node.inputs[0], inputs[0], inputs[0].device());
  note(node.outputs[0], output, inputs[0].device());
  const Schema& schema = entry.step->operation.schema();
  find_cuts(entry, schema.axis_order != nullptr ? schema.reach_rule : reach_of_a_view, inputs);
}

void StepLog::note_launch(Entry& entry, std::span<const AbstractTensor> inputs,
                          std::span<const AbstractTensor> outputs,
                          std::span<const AbstractTensor> extras) {
  const Step& step = *entry.step;
  const Node& node = step.node();
  entry.launches = true;
  entry.streamed_bytes = 0;
  for (const auto part : {inputs, outputs, extras}) {
    for (const AbstractTensor& operand : part) {
      // A mirror is not the value's own tensor, which is all that a band can be cut from.
      note(operand.value, operand.tensor, operand.is_mirror ? Device() : operand.tensor.device());
      entry.streamed_bytes +=
          fit_.streamed.contains(operand.value) ? operand.tensor.byte_count() : 0;
    }
  }
  const Tensor& scratch = extras[OperandList::scratch].tensor;
  entry.scratch_bytes = is_present(scratch) ? scratch.byte_count() : 0;

  const bool runs_tail = step.tail && !is_present(extras[OperandList::residual].tensor);
  if (runs_tail) {
    note(node.outputs[0], outputs[0].tensor, device_);
  }
  const bool has_one_output = std::ranges::count(node.outputs, no_value) + 1 == std::ssize(outputs);
  if (node.has_output(0) && has_one_output && !runs_tail && !node.is_overridden &&
      !step.decides_shape) {
    std::vector<const Tensor*> tensors;
    for (const AbstractTensor& input : inputs) {
      tensors.push_back(is_present(input.tensor) ? &input.tensor : nullptr);
    }
    find_cuts(entry, step.operation.schema().reach_rule, Inputs(tensors));
  }
}

void StepLog::find_cuts(Entry& entry, ReachRule rule, Inputs inputs) {
  const Node& node = entry.step->node();
  const Shape& output = tensor(node.outputs[0]).shape();
  entry.cuts.clear();
  for (int axis = 0; rule != nullptr && axis < output.rank() && output.element_count() > 0;
       ++axis) {
    const bool cuts_a_bias = node.fusion.bias != no_value && axis + 1 == output.rank();
    const std::optional<Reach> reach =
        output[axis] > 1 && !cuts_a_bias ? rule(node, inputs, output, axis) : std::nullopt;
    if (!reach) {
      continue;
    }
    Cut cut{axis, *reach};
    bool is_sound = true;
    for (size_t index = 0; index < reach->axes.size(); ++index) {
      if (const int own = reach->axes[index]; own != Reach::whole) {
        is_sound = is_sound && add_operand(cut, {node.inputs[index], own}, node);
      }
    }
    is_sound = is_sound && !cut.operands.empty() &&
               (node.fusion.residual == no_value ||
                add_operand(cut, {node.fusion.residual, axis, true}, node));
    if (is_sound) {
      entry.cuts.push_back(std::move(cut));
    }
  }
}

// A band takes the place of its value for the whole step, so every use must want the same rows.
bool StepLog::add_operand(Cut& cut, const Cut::Operand& operand, const Node& node) const {
  const Tensor& whole = tensor(operand.value);
  if (whole.device() != device_ || whole.element_count() == 0 ||
      fit_.streamed.contains(operand.value)) {
    return false;
  }
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == operand.value && cut.reach.axis_of(index) != operand.axis) {
      return false;
    }
  }
  const auto same = std::ranges::find(cut.operands, operand.value, &Cut::Operand::value);
  if (same == cut.operands.end()) {
    cut.operands.push_back(operand);
    return true;
  }
  return cut.reach.input_rows == cut.reach.output_rows;
}

}  // namespace tare::internal
