// A chain of elementwise nodes as a program for a small machine, which a kernel interprets for each
// element. The machine has an accumulator and a few slots. They hold floats, and a bool as 0 or 1.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "core/op/chain.h"
#include "core/op/device_queue.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace tare::internal {

using ChainTypes = TypeList<float, Float16, BFloat16, bool>;
/// An instruction names one by its position here.
using ChainOperators = unary::Operators::Joined<binary::Operators>::Joined<
    binary::VariadicOperators>::With<binary::FloatPow>;

/// False for those that take only integers.
template <typename Operator>
constexpr bool is_for_chains = std::ranges::any_of(Operator::Types::values, [](DataType type) {
  return type == DataType::float32 || type == DataType::boolean;
});

struct ChainInstruction {
  /// Those that take an operand come first.
  enum class Action : uint8_t {
    apply,          ///< accumulator = operator(accumulator) or operator(accumulator, operand)
    apply_swapped,  ///< accumulator = operator(operand, accumulator)
    load,           ///< accumulator = operand
    choose,         ///< accumulator = condition ? accumulator : operand
    test,           ///< condition = accumulator
    round,          ///< The accumulator is rounded to the type whose number is `slot`
    keep,           ///< slot = accumulator
    store_float,    ///< The output whose number is `slot` = accumulator
    store_bool,
  };
  static constexpr int16_t no_slot = -1;
  /// Stands for a BatchNormalization's scale over its deviation, which only the CPU works out.
  static constexpr int16_t factors_slot = -2;

  Action action = Action::apply;
  uint8_t operator_index = 0;
  /// Where the operand is. With `no_slot`, it is `immediate`.
  int16_t slot = no_slot;
  float immediate = 0;
  /// The operator's bytes, which are its attributes.
  alignas(float) std::array<std::byte, 8> expression{};
};

/// Whether an input of a chain becomes part of its program, and so takes no slot.
inline bool is_immediate(const Tensor& input) {
  return is_on_host(input) && input.element_count() == 1 && has_values(input);
}

/// Applies an operator of ChainOperators, with the node's attributes.
ChainInstruction applying_its_operator(const Node& node);

/// It starts with the other inputs in the first slots, in order.
struct ChainProgram {
  /// Each takes a register for each of a thread's elements.
  static constexpr int slot_count = 8;
  static constexpr int most_outputs = 8;
  static constexpr int most_instructions = 48;

  std::array<ChainInstruction, most_instructions> instructions;
  int64_t length = 0;
};

/// Empty if the chain needs more slots, outputs or instructions than there are.
std::optional<ChainProgram> compile_chain(const Chain& chain, const KernelShapes& shapes);

}  // namespace tare::internal
