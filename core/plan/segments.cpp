#include "core/plan/segments.h"

#include <algorithm>
#include <set>

#include "core/weights/weight_store.h"

namespace tare::internal {
namespace {

bool is_weight(const Reference& reference) {
  return reference.place == Reference::Place::weight ||
         reference.place == Reference::Place::weight_mirror;
}

/// Its address and its elements are the same in every replay.
bool is_fixed(const Operand& operand) {
  return operand.reference.place == Reference::Place::nowhere ||
         operand.reference.place == Reference::Place::literal || is_weight(operand.reference);
}

/// The operands of work that a graph can hold, or none. What the host reads goes into a kernel's
/// arguments, which a graph freezes, so it has to be fixed.
std::span<const Operand> capturable_operands(const Stage& stage, const Instruction& instruction) {
  const std::span operands(stage.operands);
  if (const auto* launch = std::get_if<Instruction::Launch>(&instruction.action)) {
    const auto used = operands.subspan(launch->operands.first, launch->operands.size());
    const auto may_change_on_host = [](const Operand& operand) {
      return operand.is_on_host && !is_fixed(operand);
    };
    if (launch->operation->is_on_device() && instruction.node->engine->is_capturable &&
        std::ranges::none_of(used, may_change_on_host)) {
      return used;
    }
  } else if (const auto* copy = std::get_if<Instruction::Copy>(&instruction.action)) {
    const Operand& source = operands[copy->source];
    if (source.is_on_host && is_fixed(source) &&
        stage.shapes[source.shape].element_count() <= small_elements) {
      return operands.subspan(copy->destination, 1);
    }
  }
  return {};
}

/// A kernel that takes scratch mostly does its work in several launches.
int least_launches(const Instruction& instruction) {
  const auto* launch = std::get_if<Instruction::Launch>(&instruction.action);
  return launch != nullptr && launch->kernel.scratch_bytes > 0 ? 2 : 1;
}

class SegmentFinder {
 public:
  void add_work(size_t index, int launches, std::span<const Operand> operands) {
    open_.begin = work_count_ == 0 ? index : open_.begin;
    work_count_ += launches;
    open_.end = index + 1;
    for (const Operand& operand : operands) {
      const auto [place, value, offset] = operand.reference;
      if (!is_fixed(operand) && seen_.emplace(place, value).second) {
        open_.blocks.push_back({place, value});
      }
    }
  }

  void add_release() { has_released_ = work_count_ > 0; }

  /// To do it before a release would raise the peak above the plan's.
  void add_allocation() {
    if (has_released_) {
      close();
    }
  }

  void close() {
    if (work_count_ > 1) {
      segments_.push_back(std::move(open_));
    }
    open_ = {};
    seen_.clear();
    work_count_ = 0;
    has_released_ = false;
  }

  std::vector<Segment> finish() && {
    close();
    return std::move(segments_);
  }

 private:
  std::vector<Segment> segments_;
  Segment open_{};
  std::set<std::pair<Reference::Place, ValueId>> seen_;
  int work_count_ = 0;
  bool has_released_ = false;
};

}  // namespace

std::vector<Segment> find_segments(const Stage& stage, bool is_first) {
  SegmentFinder finder;
  for (size_t index = 0; index < stage.instructions.size(); ++index) {
    const Instruction& instruction = stage.instructions[index];
    if (const auto operands = capturable_operands(stage, instruction); !operands.empty()) {
      finder.add_work(index, least_launches(instruction), operands);
    } else if (std::holds_alternative<Instruction::Allocate>(instruction.action)) {
      finder.add_allocation();
    } else if (!std::holds_alternative<Instruction::Release>(instruction.action)) {
      finder.close();
    } else if (!is_first) {
      finder.add_release();
    }
  }
  return std::move(finder).finish();
}

}  // namespace tare::internal
