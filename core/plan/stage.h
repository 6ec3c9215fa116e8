// A stretch of a run in which every shape is known, as a list of instructions. `lower` makes it, a
// run replays it, and a plan reads it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <variant>
#include <vector>

#include "core/op/chain.h"
#include "core/plan/guards.h"
#include "core/plan/packing.h"
#include "core/plan/schedule.h"

namespace tare::internal {

/// A tensor that an instruction names.
struct Operand {
  Reference reference;
  /// The value that it stands for, if any.
  ValueId value = no_value;
  /// An index into Stage::shapes.
  int32_t shape = 0;
  /// `undefined` for an argument that is left out.
  DataType type = DataType::undefined;
  Layout layout = Layout::row_major;
  bool is_on_host = true;
};

/// An index into Stage::operands.
using OperandId = int32_t;

/// A node's tensors, as consecutive operands: its inputs, its outputs, then its extras.
struct OperandList {
  enum Extra : uint8_t { scratch, bias, residual, first_packed };
  static constexpr size_t most_extras = first_packed + Preparation::most_packed;

  OperandId first = 0;
  int32_t input_count = 0;
  int32_t output_count = 0;
  /// Up to the last that it has.
  int32_t extra_count = 0;

  int32_t size() const { return input_count + output_count + extra_count; }
};

struct Instruction {
  /// Takes a block from the pool, for the operand's reference to find.
  struct Allocate {
    OperandId operand;
    /// The block will hold one of the model's outputs.
    bool is_output = false;
  };
  struct Release {
    Reference reference;
  };
  /// Between the host and the device. A download has arrived only after a Wait.
  struct Copy {
    OperandId source;
    OperandId destination;
  };
  struct Wait {};
  /// Brings in the streamed weight that the operand stands for.
  struct Load {
    OperandId operand;
    /// It goes on beside the next launch, and has arrived only after a Join.
    bool is_ahead;
  };
  struct Join {};
  /// Takes a band out of a tensor, or puts one in, on the session's device.
  struct CopyRows {
    OperandId source;
    OperandId destination;
    RowCopy rows;
  };
  /// Elementwise steps that a launch applies to its first output, in place.
  struct JoinedChain {
    std::span<const Step> steps;
    ChainLoop loop;
    OperandList operands;
  };
  struct Launch {
    const Operation* operation;
    BoundKernel kernel;
    OperandList operands;
    Activation activation;
    /// If not empty, the launch does all of these steps, and `operation` is the last one's.
    std::span<const Step> chain;
    /// May be null.
    std::shared_ptr<const JoinedChain> joined;
    /// If not null, the kernel runs this on a delegate, and `operation` is its last step's.
    std::shared_ptr<const DelegatedProgram> program;
  };
  /// A launch whose kernel makes its own outputs, since data decides their shapes, and which may
  /// run the step's nested graphs.
  struct Call : Launch {
    const Step* step;
  };
  /// Hands a view or a literal on to later stages.
  struct Define {
    OperandId operand;
    /// Its elements follow from shapes and constants alone.
    bool is_known;
    bool is_output;
  };
  /// These two show a step to the observer, and are there only for one.
  struct Enter {
    OperandList operands;
    /// As in the launch.
    std::span<const Step> chain;
  };
  struct Leave {
    OperandList operands;
  };

  const Node* node;
  /// Counts the stage's steps, those that left no instruction too. Lifetimes are in these units.
  int32_t step;
  std::variant<Allocate, Release, Copy, Wait, Load, Join, CopyRows, Launch, Call, Define, Enter,
               Leave>
      action;
};

/// A part of the arena, for plans to list.
struct ArenaBuffer {
  /// The first value to lie there; none for scratch.
  ValueId value;
  const Node* node;
  Lifetime life;
  uint64_t offset;
};

/// Consecutive instructions whose work on a device can be captured and submitted as one graph. It
/// is the same to do all their allocations first, and all their releases last.
struct Segment {
  /// Indices into Stage::instructions.
  size_t begin;
  size_t end;
  /// The blocks that the work uses, weights aside. Their addresses are all that can differ from
  /// one replay to the next.
  std::vector<Reference> blocks;
};

struct Stage {
  /// It may be replayed whenever these hold.
  Guards guards;
  std::vector<Instruction> instructions;
  std::vector<Operand> operands;
  std::vector<Shape> shapes;
  /// The elements that lowering worked out and instructions read, each aligned to 8 bytes.
  std::vector<std::byte> literals;
  std::vector<ArenaBuffer> arena_buffers;
  /// In order.
  std::vector<Segment> segments;
  std::vector<const Node*> banded_nodes;

  /// The steps of its schedule that it covers. With none, it only downloads what the next needs.
  size_t step_count = 0;
  /// In the units of Instruction::step, which count the steps of a branch or a tail one by one.
  int32_t duration = 0;
  uint64_t arena_bytes = 0;
  /// The most that its instructions hold of the session's device at once.
  uint64_t peak_bytes = 0;

  bool is_empty() const { return step_count == 0 && instructions.empty(); }
  /// The operand where it now lies, keeping its block alive. A literal has no block.
  Tensor share(OperandId id, const RunValues& values) const;

  /// About what it takes of the process's heap.
  uint64_t footprint_bytes() const;
};

/// A list of operands as the tensors that a kernel is given.
class OperandTensors {
 public:
  void share(const Stage& stage, const OperandList& list, const RunValues& values);
  /// With no owners, which is faster.
  void borrow(const Stage& stage, const OperandList& list, const RunValues& values);

  Inputs inputs() const { return Inputs(inputs_); }
  std::span<Tensor> outputs() {
    return std::span(tensors_).subspan(list_.input_count, list_.output_count);
  }
  std::span<const Tensor> packed() const {
    return std::span(tensors_).last(std::max(list_.extra_count - OperandList::first_packed, 0));
  }
  /// Null if the list lacks it.
  Tensor* extra(OperandList::Extra which) {
    const size_t index = list_.input_count + list_.output_count + which;
    return index < tensors_.size() && is_present(tensors_[index]) ? &tensors_[index] : nullptr;
  }

 private:
  void point_to_inputs(const OperandList& list);

  OperandList list_;
  std::vector<Tensor> tensors_;
  std::vector<const Tensor*> inputs_;
};

}  // namespace tare::internal
