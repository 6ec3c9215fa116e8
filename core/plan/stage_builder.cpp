#include "core/plan/stage_builder.h"

#include <algorithm>

namespace tare::internal {

void StageBuilder::begin_step(const Node& node) {
  node_ = &node;
  ++stage_.duration;
}

BufferId StageBuilder::adopt(const Reference& home, bool may_be_overwritten) {
  buffers_.push_back({.home = home, .may_be_overwritten = may_be_overwritten});
  return static_cast<BufferId>(buffers_.size() - 1);
}

BufferId StageBuilder::allocate(const Tensor& tensor, const Reference& home) {
  if (tensor.element_count() == 0) {
    return no_buffer;
  }
  const bool is_budgeted = tensor.device() == device_;
  const BufferId id = adopt(home, is_budgeted);
  buffers_[id].life = {stage_.duration - 1, 0, is_budgeted ? tensor.byte_count() : 0};
  buffers_[id].node = node_;
  emit_for(id, Instruction::Allocate{add_operand({tensor, id, home.value})});
  return id;
}

BufferId StageBuilder::load(const Tensor& weight, ValueId id, bool ahead) {
  const auto launch = std::find_if(drafts_.rbegin(), drafts_.rend(), [](const auto& draft) {
    return std::holds_alternative<Instruction::Launch>(draft.first.action);
  });
  const int64_t place = drafts_.rend() - launch - 1;
  ahead = ahead && place >= 0;
  const BufferId buffer = allocate(weight, {Reference::Place::value, id});
  emit(Instruction::Load{add_operand({weight, buffer, id}), ahead});
  if (ahead) {
    const auto moved = drafts_.begin() + place;
    const Instruction& hiding = moved->first;
    for (auto& [instruction, allocated] : std::span(drafts_).last(2)) {
      instruction.step = hiding.step;
      instruction.node = hiding.node;
    }
    buffers_[buffer].life.first = hiding.step;
    const Instruction join{hiding.node, hiding.step, Instruction::Join{}};
    std::rotate(moved, drafts_.end() - 2, drafts_.end());
    drafts_.insert(moved + 3, {join, no_buffer});
  }
  return buffer;
}

void StageBuilder::add_user(BufferId id) {
  if (id != no_buffer) {
    ++buffers_[id].users;
  }
}

void StageBuilder::drop_user(BufferId id) {
  if (id != no_buffer && --buffers_[id].users == 0) {
    buffers_[id].life.end = stage_.duration;
    emit_for(id, Instruction::Release{buffers_[id].home});
  }
}

bool StageBuilder::may_overwrite(BufferId id) const {
  return id != no_buffer && buffers_[id].may_be_overwritten && buffers_[id].users == 1;
}

Instruction::Launch* StageBuilder::launch_that_just_made(BufferId id) {
  const auto latest = std::find_if(drafts_.rbegin(), drafts_.rend(), [](const auto& draft) {
    return !std::holds_alternative<Instruction::Release>(draft.first.action) &&
           !std::holds_alternative<Instruction::Leave>(draft.first.action);
  });
  auto* launch =
      latest != drafts_.rend() ? std::get_if<Instruction::Launch>(&latest->first.action) : nullptr;
  return launch != nullptr && id != no_buffer &&
                 operand_buffers_[launch->operands.first + launch->operands.input_count] == id
             ? launch
             : nullptr;
}

OperandId StageBuilder::add_operand(const AbstractTensor& abstract) {
  const Tensor& tensor = abstract.tensor;
  Operand operand{.reference{.offset = abstract.offset}, .value = abstract.value};
  if (is_present(tensor)) {
    operand.shape = add_shape(tensor.shape());
    operand.type = tensor.type();
    operand.layout = tensor.layout();
    operand.is_on_host = is_on_host(tensor);
  }
  if (abstract.buffer == no_buffer && tensor.data() != nullptr) {
    std::vector<std::byte>& literals = stage_.literals;
    operand.reference = {Reference::Place::literal, no_value, literals.size()};
    literals.resize(literals.size() + round_up(tensor.byte_count(), sizeof(int64_t)));
    copy_bytes(tensor.data(), tensor.byte_count(), literals.data() + operand.reference.offset);
  }
  stage_.operands.push_back(operand);
  operand_buffers_.push_back(abstract.buffer);
  return static_cast<OperandId>(stage_.operands.size() - 1);
}

OperandList StageBuilder::add_operands(std::span<const AbstractTensor> inputs,
                                       std::span<const AbstractTensor> outputs,
                                       std::span<const AbstractTensor> extras) {
  while (!extras.empty() && !is_present(extras.back().tensor)) {
    extras = extras.first(extras.size() - 1);
  }
  const OperandList operands{
      static_cast<OperandId>(stage_.operands.size()), static_cast<int32_t>(inputs.size()),
      static_cast<int32_t>(outputs.size()), static_cast<int32_t>(extras.size())};
  for (const auto part : {inputs, outputs, extras}) {
    for (const AbstractTensor& abstract : part) {
      add_operand(abstract);
    }
  }
  return operands;
}

// Neighbouring steps mostly have the same few shapes, so a short look back finds most repeats.
int32_t StageBuilder::add_shape(const Shape& shape) {
  constexpr int32_t looked_at = 16;
  const auto count = static_cast<int32_t>(stage_.shapes.size());
  for (int32_t index = count - 1; index >= std::max(count - looked_at, 0); --index) {
    if (stage_.shapes[index] == shape) {
      return index;
    }
  }
  stage_.shapes.push_back(shape);
  return count;
}

Stage StageBuilder::finish(std::span<const Result> results, std::span<const ValueId> outputs,
                           UsesArena uses_arena) && {
  pack_arena(uses_arena);
  // These come after the last step, when its memory is free.
  ++stage_.duration;
  for (const Result& result : results) {
    hand_on(result, std::ranges::count(outputs, result.abstract.value) > 0);
  }
  --stage_.duration;

  for (size_t index = 0; index < operand_buffers_.size(); ++index) {
    if (const BufferId id = operand_buffers_[index]; id != no_buffer) {
      Reference& reference = stage_.operands[index].reference;
      const auto [place, value, offset] = buffers_[id].home;
      reference = {place, value, offset + reference.offset};
    }
  }
  write_instructions();
  stage_.operands.shrink_to_fit();
  stage_.shapes.shrink_to_fit();
  return std::move(stage_);
}

void StageBuilder::pack_arena(UsesArena uses_arena) {
  if (uses_arena == UsesArena::never) {
    return;
  }
  const uint64_t alignment = traits_of(device_.kind).alignment;
  std::vector<BufferState*> members;
  std::vector<Lifetime> lives;
  for (BufferState& buffer : buffers_) {
    if (const auto [first, end, bytes] = buffer.life; bytes > 0 && buffer.users == 0) {
      members.push_back(&buffer);
      lives.push_back({first, end, round_up(bytes, alignment)});
    }
  }
  constexpr uint64_t large_bytes = uint64_t{1} << 18U;
  const uint64_t peak = peak_of(lives).bytes;
  if (peak == 0 || (uses_arena == UsesArena::if_large && peak < large_bytes)) {
    return;
  }
  // A run waits for this, so the effort follows what there is to gain: a millisecond for 16 MiB.
  constexpr uint64_t bytes_for_a_placement = 32768;
  constexpr uint64_t most_placements = 20'000;
  const Packing packing =
      pack(lives, static_cast<int64_t>(std::min(peak / bytes_for_a_placement, most_placements)));
  stage_.arena_bytes = packing.bytes;
  stage_.arena_buffers.reserve(members.size());
  for (size_t index = 0; index < members.size(); ++index) {
    BufferState& buffer = *members[index];
    stage_.arena_buffers.push_back(
        {buffer.home.value, buffer.node, buffer.life, packing.offsets[index]});
    buffer.home = {Reference::Place::arena, no_value, packing.offsets[index]};
    buffer.is_in_arena = true;
  }

  const Tensor whole(DataType::uint8, {static_cast<int64_t>(packing.bytes)}, nullptr, {}, device_);
  const BufferId arena = allocate(whole, {Reference::Place::arena});
  std::ranges::rotate(drafts_, drafts_.end() - 1);
  drafts_.front().first.node = stage_.arena_buffers.front().node;
  drafts_.front().first.step = 0;
  drop_user(arena);
}

void StageBuilder::hand_on(const Result& result, bool is_output) {
  const BufferId buffer = result.abstract.buffer;
  const ValueId value = result.abstract.value;
  const bool is_at_home = buffer != no_buffer && buffers_[buffer].home.value == value;
  if (is_output && buffer != no_buffer) {
    buffers_[buffer].is_output = true;
  }
  if (!is_at_home) {
    emit(Instruction::Define{add_operand(result.abstract), result.is_known, is_output});
    drop_user(buffer);
  }
}

void StageBuilder::write_instructions() {
  std::erase_if(drafts_, [&](const auto& draft) {
    return draft.second != no_buffer && buffers_[draft.second].is_in_arena;
  });
  stage_.instructions.reserve(drafts_.size());
  uint64_t held = 0;
  for (auto& [instruction, buffer] : drafts_) {
    const uint64_t bytes = buffer != no_buffer ? buffers_[buffer].life.bytes : 0;
    if (auto* allocation = std::get_if<Instruction::Allocate>(&instruction.action)) {
      allocation->is_output = buffers_[buffer].is_output;
      held = checked_add(held, bytes);
    } else {
      held -= bytes;
    }
    stage_.peak_bytes = std::max(stage_.peak_bytes, held);
    stage_.instructions.push_back(std::move(instruction));
  }
}

}  // namespace tare::internal
