#include "core/plan/stage_text.h"

#include <algorithm>
#include <array>

#include "core/base/byte_size.h"
#include "core/base/join.h"

namespace tare::internal {
namespace {

std::string line(std::string_view verb, std::string_view rest) {
  return rest.empty() ? fmt::format("  {}", verb) : fmt::format("  {:<9}{}", verb, rest);
}

std::string elements_text(const Tensor& tensor) {
  constexpr int64_t most_shown = 8;
  std::vector<std::string> shown;
  for (int64_t index = 0; index < std::min(tensor.element_count(), most_shown); ++index) {
    shown.push_back(tensor.type() == DataType::int64
                        ? std::to_string(elements<int64_t>(tensor)[index])
                        : fmt::format("{:g}", element_as<double>(tensor, index)));
  }
  return fmt::format("{{{}{}}}", join(shown), tensor.element_count() > most_shown ? ", ..." : "");
}

class InstructionPrinter {
 public:
  InstructionPrinter(const Stage& stage, const Node& node, const Model& model)
      : stage_(stage), node_(node), model_(model) {}

  std::string operator()(const Instruction::Allocate& allocate) const {
    const Operand& operand = stage_.operands[allocate.operand];
    const uint64_t bytes = stage_.shapes[operand.shape].element_count() * size_of(operand.type);
    return line("allocate", fmt::format("{}, {}", block(operand.reference), format_bytes(bytes)));
  }
  std::string operator()(const Instruction::Release& release) const {
    return line("release", block(release.reference));
  }
  std::string operator()(const Instruction::Copy& copy) const {
    return line(stage_.operands[copy.source].is_on_host ? "upload" : "download",
                text(copy.source) + " -> " + text(copy.destination));
  }
  std::string operator()(const Instruction::Wait& /*wait*/) const { return line("wait", ""); }
  std::string operator()(const Instruction::Load& load) const {
    return line("load",
                fmt::format("{} -> {}{}", model_.values[stage_.operands[load.operand].value].name,
                            text(load.operand), load.is_ahead ? ", beside the next launch" : ""));
  }
  std::string operator()(const Instruction::Join& /*join*/) const { return line("join", ""); }
  std::string operator()(const Instruction::CopyRows& copy) const {
    return line("band", text(copy.source) + " -> " + text(copy.destination));
  }
  std::string operator()(const Instruction::Launch& launch) const {
    const OperandList& list = launch.operands;
    return line("launch", fmt::format("{} -> {}{}", callee_and_inputs(launch),
                                      texts(list.first + list.input_count, list.output_count),
                                      extras(launch)));
  }
  std::string operator()(const Instruction::Call& call) const {
    const auto name = [&](ValueId id) { return id == no_value ? "-" : model_.values[id].name; };
    return line("call", fmt::format("{} -> {}{}", callee_and_inputs(call),
                                    join(node_.outputs, name), extras(call)));
  }
  std::string operator()(const Instruction::Define& define) const {
    return line("define", model_.values[stage_.operands[define.operand].value].name + " = " +
                              text(define.operand));
  }
  std::string operator()(const Instruction::Enter& /*enter*/) const {
    return line("enter", node_.name);
  }
  std::string operator()(const Instruction::Leave& /*leave*/) const {
    return line("leave", node_.name);
  }

 private:
  std::string block(const Reference& reference) const {
    using enum Reference::Place;
    switch (reference.place) {
      case arena:
        return "arena";
      case scratch:
        return "scratch";
      case value:
        return "%" + model_.values[reference.value].name;
      case mirror:
        return "mirror:" + model_.values[reference.value].name;
      case weight:
      case weight_mirror:
        return "weight:" + model_.values[reference.value].name;
      default:
        return "nowhere";
    }
  }

  std::string text(OperandId id) const {
    const Operand& operand = stage_.operands[id];
    const Reference& reference = operand.reference;
    const Shape& shape = stage_.shapes[operand.shape];
    if (operand.type == DataType::undefined) {
      return "-";
    }
    if (reference.place == Reference::Place::literal) {
      return elements_text(
          {operand.type, shape, const_cast<std::byte*>(&stage_.literals[reference.offset])});
    }
    const bool has_offset = reference.place == Reference::Place::arena || reference.offset > 0;
    return fmt::format("{}{} {}", block(reference),
                       has_offset ? fmt::format("+{}", reference.offset) : "", shape.to_string());
  }

  std::string texts(OperandId first, int32_t count) const {
    std::vector<std::string> parts;
    for (OperandId id = first; id < first + count; ++id) {
      parts.push_back(text(id));
    }
    return join(parts);
  }

  static std::string operators_of(std::span<const Step> steps) {
    return join(steps, [](const Step& step) { return step.node().op; });
  }

  std::string callee_and_inputs(const Instruction::Launch& launch) const {
    const std::string inputs = texts(launch.operands.first, launch.operands.input_count);
    if (!launch.chain.empty()) {
      return fmt::format("{} (chain of {}): {}", node_.name, operators_of(launch.chain), inputs);
    }
    if (launch.program) {
      const size_t count = launch.program->node_count();
      return fmt::format("{} (program of {} node{}, {}): {}", node_.name, count,
                         count == 1 ? "" : "s", node_.engine->name, inputs);
    }
    const bool is_twin =
        node_.engine->device != DeviceKind::cpu && !launch.operation->is_on_device();
    return fmt::format("{} ({}, {}): {}", node_.name, node_.op,
                       is_twin ? "on the host" : node_.engine->name, inputs);
  }

  std::string extras(const Instruction::Launch& launch) const {
    constexpr std::array names{"scratch", "bias", "residual", "packed"};
    const OperandList& list = launch.operands;
    std::string result;
    for (int32_t index = 0; index < list.extra_count; ++index) {
      const OperandId id = list.first + list.input_count + list.output_count + index;
      const Operand& operand = stage_.operands[id];
      // The inputs already name a packed weight that lies among the weights.
      const bool is_plain =
          index >= OperandList::first_packed && operand.reference.place == Reference::Place::weight;
      if (operand.type != DataType::undefined && !is_plain) {
        result += fmt::format("; {} {}", names[std::min<int32_t>(index, OperandList::first_packed)],
                              text(id));
      }
    }
    if (const auto [kind, low, high] = launch.activation; kind != Activation::Kind::none) {
      result += kind == Activation::Kind::gelu ? "; gelu" : fmt::format("; clamp {} {}", low, high);
    }
    if (launch.joined) {
      result += "; chain of " + operators_of(launch.joined->steps);
    }
    return result;
  }

  const Stage& stage_;
  const Node& node_;
  const Model& model_;
};

}  // namespace

std::vector<std::string> stage_heading(const Stage& stage, const Model& model,
                                       const RunValues& values) {
  std::vector<std::string> lines{
      fmt::format("stage of {} step{}", stage.step_count, stage.step_count == 1 ? "" : "s")};
  for (const auto& [id, covers_elements] : stage.guards.values) {
    if (const Tensor& tensor = values[{Reference::Place::value, id}]; is_present(tensor)) {
      const Tensor* on_host = covers_elements ? values.find_on_host(id) : nullptr;
      lines.push_back(
          line("guard", fmt::format("%{} is {}{}", model.values[id].name, describe(tensor),
                                    on_host != nullptr ? " " + elements_text(*on_host) : "")));
    }
  }
  return lines;
}

std::optional<std::string> segment_heading(const Stage& stage, const Instruction& first) {
  const auto index = static_cast<size_t>(&first - stage.instructions.data());
  const auto segment = std::ranges::lower_bound(stage.segments, index, {}, &Segment::begin);
  if (segment == stage.segments.end() || segment->begin != index) {
    return std::nullopt;
  }
  return line("graph", fmt::format("of the next {} instructions", segment->end - index));
}

std::string instruction_text(const Stage& stage, const Instruction& instruction,
                             const Model& model) {
  return std::visit(InstructionPrinter(stage, *instruction.node, model), instruction.action);
}

}  // namespace tare::internal
