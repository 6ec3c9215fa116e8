#include "ops/elementwise/chain_cpu.h"

#include <algorithm>
#include <cmath>

#include "ops/cpu/transpose.h"
#include "ops/elementwise/chain_program.h"
#include "ops/elementwise/patch_loops_cpu.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

constexpr int64_t patch_floats = 1024;
constexpr size_t slot_count = ChainProgram::slot_count;

/// Its operands are the output, and then the inputs by their slots.
using ChainWalk = StridedWalk<1 + slot_count>;

/// A chain that is bound to its shapes.
struct BoundChain {
  struct Instruction : ChainInstruction {
    PatchLoop loop = nullptr;
  };
  /// The slots of a BatchNormalization's scale and variance.
  struct Normalization {
    size_t scale;
    size_t variance;
    float epsilon;
  };

  /// Without the last, which stores the result.
  std::vector<Instruction> instructions;
  /// For each slot that starts full, the input.
  std::vector<size_t> inputs;
  ChainWalk walk;
  std::optional<Normalization> normalization;
  PatchLoop copy = copying_patch_loop();
};

/// ChainProgram's machine, in which each register is a patch.
class PatchMachine {
 public:
  PatchMachine(const BoundChain& chain, const KernelShapes& tensors)
      : chain_(chain), tensors_(tensors) {
    for (size_t index = 0; index < homes_.size(); ++index) {
      homes_[index] = buffers_[index].data();
    }
  }

  void run(int64_t begin, int64_t end) {
    const ChainWalk& walk = chain_.walk;
    const int64_t width = walk.axis(0).size;
    const int64_t height = walk.axis(1).size;
    for (; begin < end; begin += rows_ * columns_) {
      const int64_t row = begin < width ? 0 : begin / width;
      columns_ = std::min({(row + 1) * width - begin, end - begin, patch_floats});
      rows_ = columns_ == width && height > 1
                  ? std::min(std::min(end - begin, patch_floats) / width, height - row % height)
                  : 1;
      std::array<int64_t, Shape::max_rank> position;
      position[0] = begin - row * width;
      for (int64_t axis = 1, rest = row; axis < walk.rank(); ++axis) {
        const int64_t size = walk.axis(static_cast<int>(axis)).size;
        position[axis] = rest < size ? rest : rest % size;
        rest = rest < size ? 0 : rest / size;
      }
      for (size_t slot = 0; slot < chain_.inputs.size(); ++slot) {
        int64_t offset = 0;
        for (int axis = 0; axis < walk.rank(); ++axis) {
          offset += position[axis] * walk.axis(axis).strides[1 + slot];
        }
        slots_[slot] = fetch(slot, offset);
      }
      if (chain_.normalization) {
        find_factors(*chain_.normalization);
      }
      compute(begin);
    }
  }

 private:
  using Action = ChainInstruction::Action;
  using Buffer = std::array<float, patch_floats>;

  Patch dense(const float* data) const { return {data, columns_, false}; }
  float*& accumulator_home() { return homes_.back(); }

  /// Floats are read where they lie, unless they are in another layout.
  Patch fetch(size_t slot, int64_t offset) {
    const Tensor& input = tensors_.input(chain_.inputs[slot]);
    const int64_t step = chain_.walk.axis(0).strides[1 + slot];
    const int64_t row_stride = chain_.walk.axis(1).strides[1 + slot];
    if (input.type() == DataType::boolean) {
      return gather(elements<uint8_t>(input) + offset, step, row_stride, homes_[slot]);
    }
    const float* first = elements<float>(input) + offset;
    if (step > 1 && row_stride == 1) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): our columns are its rows.
      transpose(first, step, columns_, rows_, homes_[slot], columns_);
      return dense(homes_[slot]);
    }
    return step <= 1 ? Patch{first, row_stride, step == 0}
                     : gather(first, step, row_stride, homes_[slot]);
  }

  template <typename T>
  Patch gather(const T* source, int64_t step, int64_t row_stride, float* home) const {
    const int64_t columns = step == 0 ? 1 : columns_;
    for (int64_t row = 0; row < (row_stride == 0 ? 1 : rows_); ++row, source += row_stride) {
      if constexpr (std::is_same_v<T, uint8_t>) {
        if (step == 1) {
          bools_to_floats(source, columns, home + row * columns);
          continue;
        }
      }
      for (int64_t column = 0; column < columns; ++column) {
        home[row * columns + column] = source[column * step];
      }
    }
    return {home, row_stride == 0 ? 0 : columns, step == 0};
  }

  /// They are kept for as long as the patches have the same channels.
  void find_factors(const BoundChain::Normalization& normalization) {
    const Patch& variances = slots_[normalization.variance];
    const float* scales = slots_[normalization.scale].data;
    const int64_t in_a_column = variances.row_stride == 0 ? 1 : rows_;
    const int64_t count = variances.repeats ? in_a_column : columns_;
    if (variances.data != factored_.data() || count > std::ssize(factored_)) {
      factored_ = std::span(variances.data, count);
      std::transform(factored_.begin(), factored_.end(), scales, factors_.begin(),
                     [epsilon = normalization.epsilon](float variance, float scale) {
                       return scale / std::sqrt(variance + epsilon);
                     });
    }
    factors_patch_ = {factors_.data(), variances.row_stride, variances.repeats};
  }

  void compute(int64_t first) {
    Tensor& output = tensors_.output(0);
    const bool is_bool = output.type() == DataType::boolean;
    float* const result = is_bool ? nullptr : elements<float>(output) + first;
    for (const BoundChain::Instruction& instruction : chain_.instructions) {
      const bool is_last = &instruction == &chain_.instructions.back();
      perform(instruction, is_last && !is_bool ? result : accumulator_home());
    }
    if (!is_bool) {
      move_accumulator(result);
      return;
    }
    move_accumulator(accumulator_home());
    floats_to_bools(accumulator_.data, rows_ * columns_, elements<uint8_t>(output) + first);
  }

  Patch operand_of(const ChainInstruction& instruction) const {
    if (instruction.slot == ChainInstruction::no_slot) {
      return {&instruction.immediate, 0, true};
    }
    return instruction.slot == ChainInstruction::factors_slot ? factors_patch_
                                                              : slots_[instruction.slot];
  }

  void perform(const BoundChain::Instruction& instruction, float* target) {
    const Patch operand = operand_of(instruction);
    const auto apply = [&](const Patch& first, const Patch& second, const Patch& third) {
      instruction.loop(
          {first, second, third, target, rows_, columns_, instruction.expression.data()});
      accumulator_ = dense(target);
    };
    switch (instruction.action) {
      case Action::apply:
        return apply(accumulator_, operand, {});
      case Action::apply_swapped:
        return apply(operand, accumulator_, {});
      case Action::choose:
        return apply(condition_, accumulator_, operand);
      case Action::load:
        accumulator_ = operand;
        return;
      case Action::test:
        condition_ = accumulator_;
        return;
      default:  // `keep`, since the CPU's chains do not round, and store only at the end.
        move_accumulator(accumulator_home());
        std::swap(accumulator_home(), homes_[instruction.slot]);
        slots_[instruction.slot] = accumulator_;
    }
  }

  void move_accumulator(float* target) {
    if (accumulator_.data != target) {
      chain_.copy({accumulator_, {}, {}, target, rows_, columns_, nullptr});
      accumulator_ = dense(target);
    }
  }

  const BoundChain& chain_;
  const KernelShapes& tensors_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  Patch accumulator_{};
  Patch condition_{};
  Patch factors_patch_{};
  std::array<Patch, slot_count> slots_;
  /// The buffer of each slot, and last the accumulator's.
  std::array<float*, slot_count + 1> homes_;
  /// The variances that `factors_` is for.
  std::span<const float> factored_;
  alignas(64) Buffer factors_;
  alignas(64) std::array<Buffer, slot_count + 1> buffers_;
};

/// Its statistics lie along the channels. False if they are immediates, or are also read as
/// anything else.
bool place_statistics(const Node& node, const Chain& chain, std::span<const size_t> inputs,
                      std::span<Strides> strides, std::optional<BoundChain::Normalization>& found) {
  std::array<size_t, 5> slots{};
  for (size_t position = 1; position < slots.size(); ++position) {
    const ValueId id = node.inputs[position];
    int64_t reads = 0;
    for (const Node* reader : chain.nodes) {
      reads += std::ranges::count(reader->inputs, id);
    }
    slots[position] = inputs.size();
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (chain.inputs[inputs[slot]] == id) {
        slots[position] = slot;
        strides[slot] = {0, 1};
      }
    }
    if (reads > std::count(node.inputs.begin() + 1, node.inputs.end(), id) ||
        slots[position] == inputs.size()) {
      return false;
    }
  }
  found = {slots[1], slots[4], inference_epsilon(node)};
  return true;
}

std::optional<ChainLoop> bind_chain_loop(const Chain& chain, const KernelShapes& shapes) {
  const std::optional<ChainProgram> program =
      chain.outputs.size() == 1 ? compile_chain(chain, shapes) : std::nullopt;
  if (!program) {
    return std::nullopt;
  }
  const Shape& shape = shapes.output(0).shape();
  std::vector<size_t> inputs;
  std::array<Strides, 1 + slot_count> strides{strides_within(shapes.output(0), shape.rank())};
  for (size_t index = 0; index < shapes.inputs().size(); ++index) {
    if (shapes.inputs().has(index) && !is_immediate(shapes.input(index))) {
      inputs.push_back(index);
      // A bound of Clip may have more axes than the result.
      if (shapes.input(index).element_count() > 1) {
        strides[inputs.size()] = strides_within(shapes.input(index), shape.rank());
      }
    }
  }
  std::optional<BoundChain::Normalization> normalization;
  for (const Node* node : chain.nodes) {
    if (node->op == "BatchNormalization" &&
        (normalization ||
         !place_statistics(*node, chain, inputs, std::span(strides).subspan(1), normalization))) {
      return std::nullopt;
    }
  }
  BoundChain bound{{}, std::move(inputs), {shape, strides}, normalization};
  for (const ChainInstruction& instruction :
       std::span(program->instructions).first(program->length - 1)) {
    const bool chooses = instruction.action == ChainInstruction::Action::choose;
    bound.instructions.push_back(
        {instruction, chooses ? choosing_patch_loop() : patch_loop(instruction.operator_index)});
  }
  return [bound = std::move(bound)](const KernelShapes& tensors, int64_t begin, int64_t end) {
    PatchMachine(bound, tensors).run(begin, end);
  };
}

std::optional<BoundKernel> bind_chain_kernel(const Chain& chain, const KernelShapes& shapes) {
  std::optional<ChainLoop> loop = bind_chain_loop(chain, shapes);
  if (!loop) {
    return std::nullopt;
  }
  return BoundKernel{[loop = std::move(*loop)](KernelContext& context) {
    context.threads().for_ranges(context.output(0).element_count(), 1,
                                 [&](int64_t begin, int64_t end) { loop(context, begin, end); });
  }};
}

}  // namespace

const ChainEngine& cpu_chain_engine() {
  static constexpr ChainEngine engine{TypeList<float, bool>::values, bind_chain_kernel,
                                      bind_chain_loop, 256};
  return engine;
}

}  // namespace tare::internal
