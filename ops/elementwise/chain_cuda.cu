// The interpreter of chain_program.h. The program is the kernel's argument, so all threads take the
// same branches. Slots are indexed only by constants, which keeps them in registers.
#include "ops/elementwise/chain_cuda.h"

#include <tuple>

#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
#include "ops/elementwise/chain_program.h"

namespace tare::internal::cuda {
namespace {

/// Takes an index in the outputs to an input's element. Eight Indexers would not fit in the
/// kernel's arguments. Axes that merge for this input alone are merged, so most need no division.
struct ChainInput {
  static constexpr int most_axes = 5;

  const void* data;
  /// Innermost first.
  std::array<Divisor, most_axes> sizes;
  std::array<int64_t, most_axes> strides;
  int32_t rank;
  /// A DataType, in a width that leaves no padding.
  int16_t type;
  /// A thread's elements are neighbouring floats, and aligned for one load.
  int16_t is_packed;
};

struct ChainJob {
  std::array<ChainInput, ChainProgram::slot_count> inputs;
  std::array<FloatsOut, ChainProgram::most_outputs> outputs;
  int64_t input_count;
  int64_t element_count;
  ChainProgram program;
};

template <int width>
using Slots = std::array<Lanes<width>, ChainProgram::slot_count>;

template <int width>
__device__ __forceinline__ Lanes<width> load_input(const ChainInput& input, int64_t index) {
  int64_t offset = 0;
  for (int axis = 0; axis + 1 < input.rank; ++axis) {
    offset += peel(index, input.sizes[axis]) * input.strides[axis];
  }
  offset += index * input.strides[input.rank - 1];
  const FloatsIn floats(input.data, static_cast<DataType>(input.type));
  if (input.is_packed != 0) {
    return load<width>(floats + offset);
  }
  Lanes<width> lanes{};
  for (int lane = 0; lane < width; ++lane) {
    const int64_t at = offset + lane * input.strides[0];
    lanes.values[lane] = floats.type == DataType::boolean
                             ? static_cast<float>(static_cast<const uint8_t*>(input.data)[at] != 0)
                             : load(floats, at);
  }
  return lanes;
}

/// All come before any store, so they are in flight together, and an output may be any of them.
template <int slot, int width>
__device__ __forceinline__ void load_inputs(Slots<width>& slots, const ChainJob& job,
                                            int64_t index) {
  if constexpr (slot < ChainProgram::slot_count) {
    if (slot < job.input_count) {
      slots[slot] = load_input<width>(job.inputs[slot], index);
      load_inputs<slot + 1>(slots, job, index);
    }
  }
}

/// Calls `Case::run<number>(arguments...)`, for a number in [first, end), by halving that range.
template <typename Case, int first, int end, typename... Arguments>
__device__ __forceinline__ void branch_on(int number, Arguments&... arguments) {
  if constexpr (end - first == 1) {
    Case::template run<first>(arguments...);
  } else if (number < (first + end) / 2) {
    branch_on<Case, first, (first + end) / 2>(number, arguments...);
  } else {
    branch_on<Case, (first + end) / 2, end>(number, arguments...);
  }
}

struct ReadSlot {
  template <int slot, int width>
  __device__ __forceinline__ static void run(const Slots<width>& slots, Lanes<width>& lanes) {
    lanes = slots[slot];
  }
};

struct WriteSlot {
  template <int slot, int width>
  __device__ __forceinline__ static void run(Slots<width>& slots, const Lanes<width>& lanes) {
    slots[slot] = lanes;
  }
};

template <typename List>
struct ApplyOperator;

template <typename... Operators>
struct ApplyOperator<OperatorList<Operators...>> {
  static constexpr int count = sizeof...(Operators);

  template <int index, int width>
  __device__ __forceinline__ static void run(const ChainInstruction& instruction,
                                             Lanes<width>& left, const Lanes<width>& right) {
    using Operator = std::tuple_element_t<index, std::tuple<Operators...>>;
    using Types = typename Operator::Types;
    if constexpr (is_among<Types, float> || is_among<Types, bool>) {
      const auto& expression = *reinterpret_cast<const Operator*>(instruction.expression.data());
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        float& value = left.values[lane];
        if constexpr (std::is_invocable_v<Operator, float>) {
          value = static_cast<float>(expression(value));
        } else {
          value = static_cast<float>(expression(value, right.values[lane]));
        }
      }
    }
  }
};

/// The machine's state, for a thread's neighbouring elements.
template <int width>
struct ChainMachine {
  using Action = ChainInstruction::Action;

  Slots<width> slots{};
  Lanes<width> accumulator{};
  /// A bit for each lane.
  unsigned conditions = 0;

  __device__ __forceinline__ void compute(const ChainInstruction& instruction) {
    using Apply = ApplyOperator<ChainOperators>;
    Lanes<width> operand{};
    for (int lane = 0; lane < width; ++lane) {
      operand.values[lane] = instruction.immediate;
    }
    if (instruction.slot != ChainInstruction::no_slot) {
      branch_on<ReadSlot, 0, ChainProgram::slot_count>(instruction.slot, slots, operand);
    }
    if (instruction.action == Action::apply_swapped) {
      const Lanes<width> right = accumulator;
      accumulator = operand;
      operand = right;
    }
    if (instruction.action <= Action::apply_swapped) {
      branch_on<Apply, 0, Apply::count>(instruction.operator_index, instruction, accumulator,
                                        operand);
      return;
    }
    const unsigned kept = instruction.action == Action::choose ? conditions : 0;
    for (int lane = 0; lane < width; ++lane) {
      accumulator.values[lane] =
          (kept >> lane & 1U) != 0 ? accumulator.values[lane] : operand.values[lane];
    }
  }

  __device__ __forceinline__ void perform(const ChainInstruction& instruction, const ChainJob& job,
                                          int64_t index) {
    if (instruction.action <= Action::choose) {
      compute(instruction);
    } else if (instruction.action == Action::round) {
      for (float& value : accumulator.values) {
        value = rounded_to(static_cast<DataType>(instruction.slot), value);
      }
    } else if (instruction.action == Action::keep) {
      branch_on<WriteSlot, 0, ChainProgram::slot_count>(instruction.slot, slots, accumulator);
    } else if (instruction.action == Action::store_float) {
      store(accumulator, job.outputs[instruction.slot] + index);
    } else if (instruction.action == Action::store_bool) {
      for (int lane = 0; lane < width; ++lane) {
        job.outputs[instruction.slot].template as<bool>()[index + lane] =
            accumulator.values[lane] != 0;
      }
    } else {
      conditions = 0;
      for (int lane = 0; lane < width; ++lane) {
        conditions |= accumulator.values[lane] != 0 ? 1U << lane : 0;
      }
    }
  }
};

template <int width>
__global__ void interpret_chain(const __grid_constant__ ChainJob job) {
  for (const int64_t group : grid_range(job.element_count / width)) {
    ChainMachine<width> machine;
    load_inputs<0>(machine.slots, job, group * width);
    for (int step = 0; step < static_cast<int>(job.program.length); ++step) {
      machine.perform(job.program.instructions[step], job, group * width);
    }
  }
}

/// With no address yet. Empty if broadcasting leaves it too many axes.
std::optional<ChainInput> chain_input(const Tensor& tensor, const Tensor& output) {
  const int rank = output.shape().rank();
  const StridedWalk<2> walk(output.shape(),
                            {strides_within(output, rank), strides_within(tensor, rank)});
  if (walk.rank() > ChainInput::most_axes) {
    return std::nullopt;
  }
  ChainInput input{};
  input.rank = walk.rank();
  input.type = static_cast<int16_t>(tensor.type());
  for (int axis = 0; axis < walk.rank(); ++axis) {
    input.sizes[axis] = Divisor::of(walk.axis(axis).size);
    input.strides[axis] = walk.axis(axis).strides[1];
  }
  return input;
}

bool is_loaded(Inputs inputs, size_t index) {
  return inputs.has(index) && !is_on_host(inputs[index]);
}

void launch_chain(ChainJob job, KernelContext& context) {
  bool takes_four = job.element_count % 4 == 0;
  ChainInput* input = job.inputs.data();
  for (size_t index = 0; index < context.inputs().size(); ++index) {
    if (is_loaded(context.inputs(), index)) {
      const Tensor& tensor = context.input(index);
      input->data = tensor.data();
      input->is_packed =
          tensor.type() != DataType::boolean && input->strides[0] == 1 && is_aligned(tensor.data())
              ? 1
              : 0;
      takes_four = takes_four && input->sizes[0].size % 4 == 0;
      ++input;
    }
  }
  for (size_t index = 0; index < context.output_count(); ++index) {
    job.outputs[index] = floats_out(context.output(index));
    takes_four = takes_four && is_aligned(job.outputs[index].address);
  }
  launch_over(job.element_count / (takes_four ? 4 : 1), stream_of(context),
              takes_four ? &interpret_chain<4> : &interpret_chain<1>, job);
}

std::optional<BoundKernel> bind_chain(const Chain& chain, const KernelShapes& shapes) {
  const std::optional<ChainProgram> program = compile_chain(chain, shapes);
  if (!program) {
    return std::nullopt;
  }
  ChainJob job{};
  job.program = *program;
  job.element_count = shapes.output(0).element_count();
  for (size_t index = 0; index < shapes.inputs().size(); ++index) {
    if (is_loaded(shapes.inputs(), index)) {
      const std::optional<ChainInput> input = chain_input(shapes.input(index), shapes.output(0));
      if (!input) {
        return std::nullopt;
      }
      job.inputs[job.input_count++] = *input;
    }
  }
  return BoundKernel{[job](KernelContext& context) { launch_chain(job, context); }};
}

}  // namespace

BoundKernel bind_as_chain(const Node& node, const KernelShapes& shapes) {
  std::optional<BoundKernel> kernel =
      bind_chain({{&node}, {shapes.output(0).type()}, node.inputs, node.outputs}, shapes);
  TARE_CHECK_SUPPORTED(kernel.has_value(),
                       "in 16 bits, an input may be broadcast along at most {} separate axes; keep "
                       "the node in float32",
                       ChainInput::most_axes);
  return std::move(*kernel);
}

const ChainEngine& chain_engine() {
  static constexpr ChainEngine engine{ChainTypes::values, bind_chain};
  return engine;
}

}  // namespace tare::internal::cuda
