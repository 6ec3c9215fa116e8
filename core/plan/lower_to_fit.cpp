// Lowers a stage in ever more frugal ways, until it keeps within the room that a run has.
#include <algorithm>
#include <map>

#include "core/plan/lower.h"

namespace tare::internal {
namespace {

/// The bytes of each block on the session's device.
using Blocks = std::map<std::pair<Reference::Place, ValueId>, uint64_t>;

/// What the steps before `first` have left. A view counts as if it had a block of its own.
Blocks blocks_before(const Schedule& schedule, size_t first, GuardedValues& before, Device device) {
  Blocks blocks;
  for (const Step& step : std::span(schedule.steps).first(first)) {
    for (const ValueId id : step.node().outputs) {
      blocks[{Reference::Place::value, id}] = 0;
    }
    for (const ValueId id : step.released) {
      blocks.erase({Reference::Place::value, id});
    }
  }
  blocks.erase({Reference::Place::value, no_value});
  for (auto& [reference, bytes] : blocks) {
    const Tensor tensor = before.facts(reference.second).placeholder;
    bytes = is_present(tensor) && tensor.device() == device ? tensor.byte_count() : 0;
  }
  return blocks;
}

uint64_t peak_of_a_run(const Stage& stage, Blocks blocks, Device device) {
  uint64_t held = 0;
  for (const auto& [reference, bytes] : blocks) {
    held = checked_add(held, bytes);
  }
  uint64_t peak = held;
  for (const Instruction& instruction : stage.instructions) {
    if (const auto* allocate = std::get_if<Instruction::Allocate>(&instruction.action)) {
      const Operand& operand = stage.operands[allocate->operand];
      if (operand.is_on_host == (device.kind == DeviceKind::cpu)) {
        uint64_t& bytes = blocks[{operand.reference.place, operand.reference.value}];
        bytes = round_up(placeholder(operand.type, stage.shapes[operand.shape]).byte_count(),
                         traits_of(device.kind).alignment);
        held = checked_add(held, bytes);
        peak = std::max(peak, held);
      }
    } else if (const auto* release = std::get_if<Instruction::Release>(&instruction.action)) {
      held -= std::exchange(blocks[{release->reference.place, release->reference.value}], 0);
    }
  }
  return peak;
}

/// The first of the tries that fits, or else the one with the least peak.
Stage within_room(uint64_t room, Stage best, std::span<const Step> steps, const Fit& fit,
                  Device device, const Blocks& blocks,
                  FunctionRef<Stage(const Tactics&)> lower_by) {
  uint64_t least = peak_of_a_run(best, blocks, device);
  if (least <= room || best.arena_bytes == 0) {
    return best;
  }
  const auto attempt = [&](const Tactics& tactics) {
    Stage stage = lower_by(tactics);
    const uint64_t peak = peak_of_a_run(stage, blocks, device);
    if (peak < least && stage.step_count == best.step_count) {
      least = peak;
      best = std::move(stage);
    }
    return peak;
  };
  const uint64_t beside_the_arena = least - best.arena_bytes;
  StepLog log(steps.first(best.step_count), fit, device);
  attempt({.log = &log});

  // The choice rests on estimates, so a miss lowers its aim by as much, and a little more.
  constexpr int most_aims = 5;
  uint64_t aim = room - std::min(room, beside_the_arena);
  for (int count = 1; least > room; ++count) {
    const uint64_t peak = attempt({.bands = choose_bands(log, aim)});
    if (aim == 0) {
      break;
    }
    const uint64_t step = peak - std::min(peak, room) + aim / 16;
    aim = count < most_aims ? std::max(aim - std::min(aim, step), aim / 2) : 0;
  }
  return best;
}

}  // namespace

Stage lower(const Executable& executable, const Schedule& schedule, size_t first,
            const RunValues& values, ThreadPool& threads, const LoweringOptions& options) {
  GuardedValues before(values);
  const auto by = [&](const Tactics& tactics) {
    return lower_by(tactics, executable, schedule, first, before, threads, options);
  };
  const Device device = executable.device;
  Stage stage = by({.loads_ahead = device.kind != DeviceKind::cpu && options.uses_arenas});
  if (options.fit != nullptr && options.fit->room && &schedule == executable.schedule.get() &&
      options.watch != Watch::every_node && !executable.delegate) {
    stage =
        within_room(*options.fit->room, std::move(stage), std::span(schedule.steps).subspan(first),
                    *options.fit, device, blocks_before(schedule, first, before, device), by);
  }
  stage.guards = before.guards();
  return stage;
}

}  // namespace tare::internal
