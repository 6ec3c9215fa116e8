// Writes a stage's instructions, counts the users of its buffers, and gives each buffer its place.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/plan/stage.h"

namespace tare::internal {

using BufferId = int32_t;
inline constexpr BufferId no_buffer = -1;

/// A tensor while a stage is lowered. It has elements only if lowering may use them; with those and
/// no buffer, it is a literal.
struct AbstractTensor {
  Tensor tensor;
  BufferId buffer = no_buffer;
  ValueId value = no_value;
  /// Into the buffer, for a band.
  uint64_t offset = 0;
  /// It is the value's copy on the other side.
  bool is_mirror = false;
};

/// Whether the buffers that are made and freed within a stage share an arena.
enum class UsesArena : uint8_t { never, if_large, always };

class StageBuilder {
 public:
  explicit StageBuilder(Device device) : device_(device) {}

  /// What follows is for this node, and comes a step later.
  void begin_step(const Node& node);
  /// Counts the node among those that run in bands.
  void note_banded(const Node& node) { stage_.banded_nodes.push_back(&node); }
  /// What follows is for this node again, after the steps that were nested in it.
  void resume(const Node& node) { node_ = &node; }

  /// A block that is there before the stage. Like a new buffer, it has one user.
  BufferId adopt(const Reference& home, bool may_be_overwritten);
  /// Room for the tensor, at `home` unless it ends up in the arena. None if it is empty.
  BufferId allocate(const Tensor& tensor, const Reference& home);
  /// Room for a streamed weight, and the instruction that fills it. With `ahead`, both go before
  /// the last launch, which then hides the copy.
  BufferId load(const Tensor& weight, ValueId id, bool ahead);
  void add_user(BufferId id);
  /// The buffer is released with its last user.
  void drop_user(BufferId id);
  bool may_overwrite(BufferId id) const;

  /// The latest launch, if the buffer is its first output and nothing has been done since.
  Instruction::Launch* launch_that_just_made(BufferId id);

  OperandId add_operand(const AbstractTensor& abstract);
  /// `extras` are in the order of OperandList::Extra.
  OperandList add_operands(std::span<const AbstractTensor> inputs,
                           std::span<const AbstractTensor> outputs,
                           std::span<const AbstractTensor> extras);

  template <typename Action>
  void emit(Action action) {
    emit_for(no_buffer, std::move(action));
  }

  /// A value that later stages read.
  struct Result {
    AbstractTensor abstract;
    bool is_known;
  };
  /// `outputs` are the model's.
  Stage finish(std::span<const Result> results, std::span<const ValueId> outputs,
               UsesArena uses_arena) &&;

 private:
  struct BufferState {
    Reference home;
    int users = 1;
    bool may_be_overwritten = false;
    /// For one that the stage allocates on the session's device. Its end is 0 until it is released.
    Lifetime life;
    const Node* node = nullptr;
    bool is_in_arena = false;
    bool is_output = false;
  };

  template <typename Action>
  void emit_for(BufferId buffer, Action action) {
    drafts_.push_back({{node_, stage_.duration - 1, std::move(action)}, buffer});
  }

  int32_t add_shape(const Shape& shape);
  void pack_arena(UsesArena uses_arena);
  void hand_on(const Result& result, bool is_output);
  void write_instructions();

  Device device_;
  Stage stage_;
  const Node* node_ = nullptr;
  std::vector<BufferState> buffers_;
  /// By operand.
  std::vector<BufferId> operand_buffers_;
  /// Each instruction, with the buffer that it allocates or releases.
  std::vector<std::pair<Instruction, BufferId>> drafts_;
};

}  // namespace tare::internal
