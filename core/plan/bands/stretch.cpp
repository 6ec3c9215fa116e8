#include "core/plan/bands/stretch.h"

#include <algorithm>
#include <cmath>

#include "core/op/engine.h"

namespace tare::internal {
namespace {

constexpr double most_bands = 256;
/// No step computes more than so many rows of overlap for each one that counts.
constexpr double most_overlap = 3;
/// In the units of Cost::work: for a launch, and for a byte that a matrix product makes.
constexpr double work_of_a_launch = 32768;
constexpr double work_of_a_product = 32;

/// Visits the values whose elements the step reads.
void for_each_read(const StepLog::Entry& entry, FunctionRef<void(ValueId)> visit) {
  const Node& node = entry.step->node();
  if (!node.bodies.empty()) {
    for_each_use(node, visit);
    return;
  }
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if ((entry.step->operation.schema().input_flags(index) & is::shape_only) == 0) {
      visit(node.inputs[index]);
    }
  }
  visit(node.fusion.residual);
}

}  // namespace

Stretch::Stretch(const StepLog& log, const ArenaProfile& profile, size_t end, const Cut& cut)
    : log_(log), profile_(profile), end_(end) {
  demand(log.entries()[end - 1].step->node().outputs[0], cut.axis);
}

bool Stretch::grow() {
  const StepLog::Entry& entry = log_.entries()[first() - 1];
  const Cut* cut = cut_for(entry);
  members_.push_back({&entry, cut});
  loads_.push_back({static_cast<double>(entry.streamed_bytes)});
  cut != nullptr ? add_cut(entry, *cut) : add_whole(entry);
  return cut != nullptr;
}

// A step that nothing here reads follows a sibling, as a second head on one trunk does.
const Cut* Stretch::cut_for(const StepLog::Entry& entry) const {
  const auto is_wanted = [&](ValueId id, int axis) {
    return demands_.contains(id) && demands_.at(id).axis == axis;
  };
  const auto found = std::ranges::find_if(entry.cuts, [&](const Cut& cut) {
    const ValueId output = entry.step->node().outputs[0];
    return demands_.contains(output) ? is_wanted(output, cut.axis)
                                     : is_wanted(cut.operands[0].value, cut.operands[0].axis);
  });
  return found != entry.cuts.end() ? &*found : nullptr;
}

Stretch::Demand& Stretch::demand(ValueId id, int axis) {
  Demand& found = demands_.try_emplace(id, Demand{axis}).first->second;
  found.axis = found.axis == axis ? axis : Reach::whole;
  return found;
}

void Stretch::hold(const Holding& holding, double sign) {
  for (size_t step = holding.first; step <= holding.last; ++step) {
    loads_[end_ - 1 - step].shared += sign * holding.bytes;
    loads_[end_ - 1 - step].steady += sign * holding.bytes * holding.margin;
  }
}

void Stretch::add_whole(const StepLog::Entry& entry) {
  for_each_read(entry, [&](ValueId id) { demand(id, Reach::whole); });
  loads_.back().steady += static_cast<double>(entry.scratch_bytes);
  for (const ValueId id : entry.step->node().outputs) {
    whole_bytes_ += entry.launches && id != no_value ? profile_.bytes_of(id) : 0;
  }
}

void Stretch::add_cut(const StepLog::Entry& entry, const Cut& cut) {
  const size_t index = first();
  const Node& node = entry.step->node();
  const Tensor& output = log_.tensor(node.outputs[0]);
  const auto bytes = static_cast<double>(output.byte_count());
  const Demand wanted = demand(node.outputs[0], cut.axis);
  const size_t last = std::max(wanted.last_reader, index);
  const Reach& reach = cut.reach;
  const int64_t overlap = std::max<int64_t>(reach.before + reach.after, 0) + reach.input_rows - 1;
  const int64_t input_rows = log_.tensor(cut.operands[0].value).shape()[cut.operands[0].axis];
  const double margin =
      wanted.margin + static_cast<double>(overlap) / static_cast<double>(input_rows);
  widest_margin_ = std::max(widest_margin_, margin);

  for (const Holding& copy : wanted.copies) {
    if (copy.margin == margin) {
      hold(copy, -1);
      work_once_ -= copy.bytes;
    }
  }
  if (profile_.is_read_from(node.outputs[0], end_)) {
    members_.back().is_kept = true;
    whole_bytes_ += profile_.bytes_of(node.outputs[0]);
    work_once_ += bytes;
    fewest_rows_ =
        std::min(fewest_rows_.value_or(output.shape()[cut.axis]), output.shape()[cut.axis]);
  }
  if (entry.launches) {
    hold({index + (entry.is_in_place ? 1 : 0), last, bytes, margin});
    hold({index, index, static_cast<double>(entry.scratch_bytes), margin});
    work_for_a_band_ += work_of_a_launch + static_cast<double>(entry.streamed_bytes) +
                        bytes * margin * (node.engine->accepts != 0 ? work_of_a_product : 1);
  }

  for (const Cut::Operand& operand : cut.operands) {
    const Tensor& input = log_.tensor(operand.value);
    Demand& own = demand(operand.value, operand.axis);
    own.margin = std::max(own.margin, margin);
    own.last_reader = std::max(own.last_reader, entry.is_view ? last : index);
    if (RowLayout(input, operand.axis).outer > 1) {
      hold(own.copies.emplace_back(Holding{index, entry.is_view ? last : index,
                                           static_cast<double>(input.byte_count()), margin}));
      work_once_ += own.copies.back().bytes;
    }
  }
  for_each_read(entry, [&](ValueId id) {
    if (std::ranges::count(cut.operands, id, &Cut::Operand::value) == 0) {
      demand(id, Reach::whole);
    }
  });
}

std::optional<Stretch::Estimate> Stretch::estimate(double aim) const {
  const auto rows = static_cast<double>(fewest_rows_.value_or(0));
  const double most =
      std::floor(std::min({most_bands, rows, most_overlap / std::max(widest_margin_, 1e-9)}));
  if (most < 2) {
    return std::nullopt;
  }
  const double held = profile_.before(first()) + whole_bytes_;
  const auto peak_at = [&](double share) {
    double peak = 0;
    for (const auto& [steady, shared] : loads_) {
      peak = std::max(peak, held + steady + shared * share);
    }
    return peak;
  };
  const auto share_of = [&](double count) { return std::ceil(rows / count) / rows; };
  // Once no band is thin enough, thinner ones that gain next to nothing are not worth their work.
  aim = std::max(aim, std::min(peak_at(share_of(most)) * 1.01, peak_at(share_of(2))));
  double share = 1;
  for (const auto& [steady, shared] : loads_) {
    share = shared >= 1 ? std::min(share, (aim - held - steady) / shared) : share;
  }
  const double count =
      std::clamp(std::ceil(rows / std::max(std::floor(share * rows), 1.0)), 2.0, most);
  return Estimate{{peak_at(share_of(count)), work_once_ + count * work_for_a_band_},
                  static_cast<int64_t>(count)};
}

Bands Stretch::as_bands(int64_t count) const {
  return {&log_, first(), {members_.rbegin(), members_.rend()}, count};
}

}  // namespace tare::internal
