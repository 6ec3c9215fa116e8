#include "ops/elementwise/chain_program.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace tare::internal {
namespace {

template <typename Operator, typename... Operators>
constexpr uint8_t position_among(OperatorList<Operators...> /*list*/) {
  constexpr std::array matches{std::is_same_v<Operator, Operators>...};
  return static_cast<uint8_t>(std::ranges::find(matches, true) - matches.begin());
}

template <typename Operator>
ChainInstruction applying(const Node& node) {
  ChainInstruction instruction{.operator_index = position_among<Operator>(ChainOperators())};
  if constexpr (!std::is_empty_v<Operator>) {
    static_assert(sizeof(Operator) <= sizeof(instruction.expression) &&
                  alignof(Operator) <= alignof(float));
    const auto expression = make_expression<Operator>(node);
    std::memcpy(instruction.expression.data(), &expression, sizeof expression);
  }
  return instruction;
}

template <typename... Operators>
ChainInstruction applying_one_of(const Node& node, OperatorList<Operators...> /*list*/) {
  static const std::map<std::string_view, ChainInstruction (*)(const Node&)> by_name{
      {Operators::name, applying<Operators>}...};
  return by_name.at(node.op)(node);
}

class ChainCompiler {
 public:
  ChainCompiler(const Chain& chain, const KernelShapes& shapes) : chain_(chain), shapes_(shapes) {
    for (const Node* node : chain.nodes) {
      for (const ValueId id : node->inputs) {
        ++places_[id].reads_left;
      }
    }
    for (size_t index = 0; index < chain.inputs.size(); ++index) {
      if (chain.inputs[index] == no_value) {
        continue;
      }
      Place& place = places_[chain.inputs[index]];
      if (is_immediate(shapes.input(index))) {
        place.immediate = element_as<float>(shapes.input(index), 0);
      } else {
        place.slot = take_slot();
      }
    }
  }

  std::optional<ChainProgram> compile() && {
    for (size_t index = 0; index < chain_.nodes.size(); ++index) {
      const Node& node = *chain_.nodes[index];
      compute(node);
      accumulated_ = node.outputs[0];
      if (const DataType type = chain_.types[index];
          is_half(type) && places_[accumulated_].reads_left > 0) {
        instructions_.push_back({.action = Action::round, .slot = static_cast<int16_t>(type)});
      }
      store_if_output();
    }
    if (std::ssize(is_taken_) > ChainProgram::slot_count ||
        std::ssize(chain_.outputs) > ChainProgram::most_outputs ||
        std::ssize(instructions_) > ChainProgram::most_instructions) {
      return std::nullopt;
    }
    ChainProgram program{.length = std::ssize(instructions_)};
    std::ranges::copy(instructions_, program.instructions.begin());
    return program;
  }

 private:
  using Action = ChainInstruction::Action;

  struct Place {
    int reads_left = 0;
    int16_t slot = ChainInstruction::no_slot;
    float immediate = 0;
  };

  void compute(const Node& node) {
    const std::vector<ValueId>& inputs = node.inputs;
    if (node.op == "Where") {
      accumulate(inputs[0]);
      instructions_.push_back({Action::test});
      accumulate(inputs[1]);
      emit_reading({Action::choose}, inputs[2]);
    } else if (node.op == "Clip") {
      accumulate(inputs[0]);
      emit_bound(applying<binary::Max>(node), node.input(1), node.attribute("min", -INFINITY));
      emit_bound(applying<binary::Min>(node), node.input(2), node.attribute("max", INFINITY));
    } else if (node.op == "BatchNormalization") {
      accumulate(inputs[0]);
      emit_reading(applying<binary::Sub>(node), inputs[3]);
      instructions_.emplace_back(applying<binary::Mul>(node)).slot = ChainInstruction::factors_slot;
      emit_reading(applying<binary::Add>(node), inputs[2]);
    } else if (node.op == "Cast") {
      accumulate(inputs[0]);
      if (data_type_from_onnx(node.required("to")) == DataType::boolean) {
        instructions_.push_back(applying<binary::Xor>(node));  // With 0: whether they differ.
      }
    } else {
      fold(inputs, applying_its_operator(node), schema_of(node));
    }
  }

  void fold(std::span<const ValueId> inputs, const ChainInstruction& instruction,
            const Schema& schema) {
    const bool is_unary = schema.inputs.size() == 1 && (schema.input_flags(0) & is::repeated) == 0;
    const bool swaps = inputs.size() > 1 && inputs[1] == accumulated_;
    accumulate(inputs[swaps ? 1 : 0]);
    if (is_unary) {
      instructions_.push_back(instruction);
    }
    for (size_t index = 1; index < inputs.size(); ++index) {
      const bool is_swapped = swaps && index == 1;
      emit_reading(instruction, inputs[is_swapped ? 0 : index]);
      instructions_.back().action = is_swapped ? Action::apply_swapped : Action::apply;
    }
  }

  /// Brings the value to the accumulator, for the next instruction to overwrite.
  void accumulate(ValueId id) {
    if (id == accumulated_) {
      --places_[id].reads_left;
    }
    if (accumulated_ != no_value && places_[accumulated_].reads_left > 0) {
      places_[accumulated_].slot = take_slot();
      instructions_.push_back({.action = Action::keep, .slot = places_[accumulated_].slot});
    }
    if (id != accumulated_) {
      emit_reading({Action::load}, id);
    }
    accumulated_ = no_value;
  }

  void emit_reading(ChainInstruction instruction, ValueId operand) {
    Place& place = places_[operand];
    instruction.slot = place.slot;
    instruction.immediate = place.immediate;
    instructions_.push_back(instruction);
    if (--place.reads_left == 0 && place.slot != ChainInstruction::no_slot) {
      is_taken_[place.slot] = false;
    }
  }

  void emit_bound(ChainInstruction instruction, ValueId bound, float fallback) {
    if (bound != no_value) {
      emit_reading(instruction, bound);
    } else {
      instruction.immediate = fallback;
      instructions_.push_back(instruction);
    }
  }

  void store_if_output() {
    const auto found = std::ranges::find(chain_.outputs, accumulated_);
    if (found != chain_.outputs.end()) {
      const auto output = static_cast<int16_t>(found - chain_.outputs.begin());
      const bool is_bool = shapes_.output(output).type() == DataType::boolean;
      instructions_.push_back(
          {.action = is_bool ? Action::store_bool : Action::store_float, .slot = output});
    }
  }

  int16_t take_slot() {
    const auto slot = std::find(is_taken_.begin(), is_taken_.end(), false) - is_taken_.begin();
    is_taken_.resize(std::max<size_t>(is_taken_.size(), slot + 1));
    is_taken_[slot] = true;
    return static_cast<int16_t>(slot);
  }

  const Chain& chain_;
  const KernelShapes& shapes_;
  std::map<ValueId, Place> places_;
  /// For as many slots as have been needed at once.
  std::vector<bool> is_taken_;
  /// The result that is in the accumulator and nowhere else, if any.
  ValueId accumulated_ = no_value;
  std::vector<ChainInstruction> instructions_;
};

}  // namespace

ChainInstruction applying_its_operator(const Node& node) {
  return applying_one_of(node, ChainOperators());
}

std::optional<ChainProgram> compile_chain(const Chain& chain, const KernelShapes& shapes) {
  return ChainCompiler(chain, shapes).compile();
}

}  // namespace tare::internal
