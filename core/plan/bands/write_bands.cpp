#include "core/plan/bands/write_bands.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace tare::internal {
namespace {

struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
};

/// The rows that a step reads, and those that it makes of them.
struct Window {
  Rows input;
  Rows output;
};

/// The smallest in which the `wanted` rows of the output come out right.
Window window_for(const Reach& reach, Rows wanted, int64_t input_size, int64_t output_size) {
  const auto [input_rows, output_rows] = std::pair(reach.input_rows, reach.output_rows);
  const int64_t low = wanted.begin / output_rows * input_rows - reach.before;
  const int64_t high = ceil_divide(wanted.end, output_rows) * input_rows + reach.after;
  // In units of both.
  const int64_t front =
      std::min(std::max<int64_t>(low, 0) / input_rows, wanted.begin / output_rows);
  const int64_t back = std::min(std::max<int64_t>(input_size - high, 0) / input_rows,
                                (output_size - wanted.end) / output_rows);
  return {{front * input_rows, input_size - back * input_rows},
          {front * output_rows, output_size - back * output_rows}};
}

Tensor with_rows(const Tensor& tensor, int axis, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] = count;
  return {tensor.type(), shape, nullptr, {}, tensor.device(), tensor.layout()};
}

ValueId output_of(const Bands::Member& member) { return member.entry->step->node().outputs[0]; }

class BandWriter {
 public:
  BandWriter(const Bands& bands, AbstractValues& values, StageBuilder& builder,
             FunctionRef<void(const Step&)> lower_step)
      : bands_(bands),
        log_(*bands.log),
        values_(values),
        builder_(builder),
        lower_step_(lower_step) {}

  void write() && {
    write_whole_steps();
    for (const Bands::Member& member : bands_.steps) {
      if (const ValueId id = output_of(member); member.is_kept) {
        builder_.begin_step(member.entry->step->node());
        const Tensor& tensor = log_.tensor(id);
        kept_[id] = {tensor, builder_.allocate(tensor, {Reference::Place::value, id}), id};
      }
    }
    for (band_ = 0; band_ < bands_.count; ++band_) {
      find_windows();
      for (const Bands::Member& member : bands_.steps) {
        if (windows_.contains(output_of(member))) {
          write_band_of(member);
        }
      }
    }
    for (const auto& [id, whole] : kept_) {
      values_.define(whole);
    }
    for (const Bands::Member& member : bands_.steps) {
      for (const ValueId id : member.entry->step->released) {
        if (!banded_.contains(id)) {
          values_.release(id);
        }
      }
    }
  }

 private:
  /// They may ask for the shapes of the others' outputs.
  void write_whole_steps() {
    for (const Bands::Member& member : bands_.steps) {
      if (member.cut == nullptr) {
        lower_sparing(*member.entry->step, {});
        continue;
      }
      banded_.insert(output_of(member));
      values_.lend({log_.tensor(output_of(member)), no_buffer, output_of(member)});
      if (member.entry->launches) {
        builder_.note_banded(member.entry->step->node());
      }
    }
    std::ranges::for_each(banded_, [&](ValueId id) { values_.release(id); });
  }

  /// It may overwrite only its bands, since other bands read the rest again.
  void lower_sparing(const Step& step, std::span<const Cut::Operand> cut) {
    std::vector<BufferId> spared;
    for (const ValueId id : step.reusable) {
      if (std::ranges::count(cut, id, &Cut::Operand::value) == 0) {
        builder_.add_user(spared.emplace_back(values_[id].buffer));
      }
    }
    lower_step_(step);
    std::ranges::for_each(spared, [&](BufferId id) { builder_.drop_user(id); });
  }

  Rows kept_rows(const Bands::Member& member) const {
    const int64_t size = log_.tensor(output_of(member)).shape()[member.cut->axis];
    const auto border = [&](int64_t band) {
      return size / bands_.count * band + std::min(size % bands_.count, band);
    };
    return {border(band_), border(band_ + 1)};
  }

  void find_windows() {
    std::map<ValueId, Rows> wanted;
    const auto want = [&](ValueId id, Rows rows) {
      Rows& all = wanted.try_emplace(id, rows).first->second;
      all = {std::min(all.begin, rows.begin), std::max(all.end, rows.end)};
    };
    windows_.clear();
    last_readers_.clear();
    for (const Bands::Member& member : std::views::reverse(bands_.steps)) {
      const ValueId id = output_of(member);
      if (member.is_kept) {
        want(id, kept_rows(member));
      }
      if (member.cut == nullptr || !wanted.contains(id)) {
        continue;
      }
      const auto& [axis, reach, operands] = *member.cut;
      const Window& window = windows_[id] =
          window_for(reach, wanted[id], log_.tensor(operands[0].value).shape()[operands[0].axis],
                     log_.tensor(id).shape()[axis]);
      for (const Cut::Operand& operand : operands) {
        want(operand.value, operand.is_residual ? window.output : window.input);
        last_readers_.try_emplace(operand.value, &member);
      }
    }
  }

  void write_band_of(const Bands::Member& member) {
    const Step& step = *member.entry->step;
    const Cut& cut = *member.cut;
    const ValueId id = output_of(member);
    const Window& window = windows_.at(id);
    const Tensor output = with_rows(log_.tensor(id), cut.axis, window.output.count());

    builder_.begin_step(step.node());
    std::vector<ValueId> lent;
    std::vector<AbstractValue> set_aside;
    for (const auto& [value, axis, is_residual] : cut.operands) {
      const AbstractValue source = values_.take_out(lent.emplace_back(value));
      const bool is_a_band = banded_.contains(value);
      const int64_t origin = is_a_band ? windows_.at(value).output.begin : 0;
      const Rows rows = is_residual ? window.output : window.input;
      values_.lend(part_of(source, axis, {rows.begin - origin, rows.end - origin}));
      if (is_a_band && last_readers_.at(value) == &member) {
        builder_.drop_user(source.buffer);
      } else {
        set_aside.push_back(source);
      }
    }
    Integers sizes;
    if (const std::optional<Reach::Size>& size = cut.reach.size) {
      const ValueId value = lent.emplace_back(step.node().inputs[size->input]);
      sizes = read_integers(values_.read(value).tensor);
      sizes[size->position] = window.output.count();
      set_aside.push_back(values_.take_out(value));
      values_.lend({{DataType::int64, {std::ssize(sizes)}, sizes.data()}, no_buffer, value});
    }

    if (member.entry->is_view) {
      values_.define_view(id, cut.operands[0].value, output);
    } else {
      lower_sparing(step, cut.operands);
    }
    TARE_CHECK_AS(internal, values_[id].tensor.shape() == output.shape(),
                  "{}: a band is {}, and not {}", step.node().label(), describe(values_[id].tensor),
                  describe(output));
    std::ranges::for_each(lent, [&](ValueId value) { values_.release(value); });
    std::ranges::for_each(set_aside, [&](const AbstractValue& value) { values_.put_back(value); });

    if (member.is_kept) {
      const Rows rows = kept_rows(member);
      copy_rows(values_[id], rows.begin - window.output.begin, kept_.at(id), rows, cut.axis);
    }
    if (!last_readers_.contains(id)) {
      values_.release(id);
    }
  }

  /// A view if the rows lie together and are aligned like a tensor, and else a copy.
  AbstractTensor part_of(const AbstractTensor& source, int axis, Rows rows) {
    AbstractTensor part{with_rows(source.tensor, axis, rows.count()), source.buffer, source.value};
    const RowLayout layout(source.tensor, axis);
    part.offset = source.offset + rows.begin * layout.row_bytes;
    const bool lies_together = layout.outer == 1 || rows.count() == source.tensor.shape()[axis];
    if (lies_together && source.buffer != no_buffer &&
        part.offset % traits_of(part.tensor.device().kind).alignment == 0) {
      builder_.add_user(part.buffer);
      return part;
    }
    part.offset = 0;
    part.buffer = builder_.allocate(part.tensor, {Reference::Place::value, part.value});
    copy_rows(source, rows.begin, part, {0, rows.count()}, axis);
    return part;
  }

  void copy_rows(const AbstractTensor& source, int64_t first_row, const AbstractTensor& destination,
                 Rows rows, int axis) {
    const RowLayout layout(source.tensor, axis);
    const auto side = [&](const AbstractTensor& abstract, int64_t row) {
      return RowCopy::Side{row * layout.row_bytes,
                           abstract.tensor.shape()[axis] * layout.row_bytes};
    };
    builder_.emit(Instruction::CopyRows{builder_.add_operand(source),
                                        builder_.add_operand(destination),
                                        {layout.outer, rows.count() * layout.row_bytes,
                                         side(source, first_row), side(destination, rows.begin)}});
  }

  const Bands& bands_;
  const StepLog& log_;
  AbstractValues& values_;
  StageBuilder& builder_;
  FunctionRef<void(const Step&)> lower_step_;
  /// The outputs of the steps that are cut, and the wholes of those that later steps read.
  ValueSet banded_;
  std::map<ValueId, AbstractTensor> kept_;

  /// Of the band in hand. The windows go by their steps' outputs.
  int64_t band_ = 0;
  std::map<ValueId, Window> windows_;
  std::map<ValueId, const Bands::Member*> last_readers_;
};

}  // namespace

void write_bands(const Bands& bands, AbstractValues& values, StageBuilder& builder,
                 FunctionRef<void(const Step&)> lower_step) {
  BandWriter(bands, values, builder, lower_step).write();
}

}  // namespace tare::internal
