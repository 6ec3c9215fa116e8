// Top-k for each level, and suppression with its filters: operators that stand for what
// torchvision's export spells out. Each orders and rounds as those nodes do, and has one kernel for
// every device.
#pragma once

#include "ops/detection/corners.h"
#include "ops/detection/padded_rows.h"
#include "ops/elementwise/expression.h"
#include "ops/reduce/sort_item.h"

namespace tare::internal {

/// An image's scores come level by level. The constructor checks the shapes.
struct LevelsJob {
  static constexpr size_t most_levels = 8;

  int64_t images = 0;
  size_t levels = 0;
  int64_t most_in_a_level = 0;
  /// Where each level starts, and then where the last ends: in the inputs, and in the outputs.
  std::array<int64_t, most_levels + 1> starts{};
  std::array<int64_t, most_levels + 1> chosen_starts{};

  LevelsJob(const Node& node, Inputs inputs);
  constexpr int64_t length() const { return starts[levels]; }
  constexpr int64_t chosen() const { return chosen_starts[levels]; }
};

template <typename On>
class TopOfEachLevel final : public Kernel {
 public:
  explicit TopOfEachLevel(const Node& node) : node_(node) {}

  static constexpr size_t level_of(const int64_t* starts, int64_t place) {
    size_t level = 0;
    while (place >= starts[level + 1]) {
      ++level;
    }
    return level;
  }

  struct List {
    LevelsJob job;
    const float* scores;
    SortItem* items;

    constexpr void operator()(int64_t at) const {
      const uint64_t level = level_of(job.starts.data(), job.images == 1 ? at : at % job.length());
      items[at] = {level << 32U | static_cast<uint32_t>(~sort_key(scores[at])), at};
    }
  };

  struct Write {
    LevelsJob job;
    const SortItem* sorted;
    const float* all_scores;
    const float* all_boxes;
    float* scores;
    float* boxes;
    int64_t* levels;

    constexpr void operator()(int64_t at) const {
      const int64_t place = at % job.chosen();
      const size_t level = level_of(job.chosen_starts.data(), place);
      const int64_t first = at / job.chosen() * job.length() + job.starts[level];
      const int64_t origin = sorted[first + place - job.chosen_starts[level]].index;
      scores[at] = all_scores[origin];
      Corners::read(all_boxes + 4 * origin).write(boxes + 4 * at);
      levels[at] = static_cast<int64_t>(level);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {
        [job = LevelsJob(node_, shapes.inputs())](KernelContext& context) { run(job, context); },
        On::sort_scratch_bytes(shapes.input(0).element_count())};
  }

 private:
  static void run(const LevelsJob& job, KernelContext& context) {
    const int64_t count = context.input(0).element_count();
    const float* scores = elements<float>(context.input(0));
    On on(context);
    auto* items = context.scratch<SortItem>(count);
    on.for_each(count, 4, List{job, scores, items});
    const SortItem* sorted = on.sort_parts(
        items, count, std::span(job.starts).first(job.levels + 1), job.most_in_a_level);
    on.for_each(job.images * job.chosen(), 8,
                Write{job, sorted, scores, elements<float>(context.input(1)),
                      elements<float>(context.output(0)), elements<float>(context.output(1)),
                      elements<int64_t>(context.output(2))});
  }

  const Node& node_;
};

/// A filter. Before opset 12, "at least" is spelled as "not less", which NaN passes.
struct Threshold {
  enum class Test : uint8_t { none, greater, at_least, not_less };

  Test test = Test::none;
  float least = 0;

  constexpr bool passes(float value) const {
    return test == Test::none || value > least || (test != Test::greater && value == least) ||
           (test == Test::not_less && !(value < least));
  }
};

/// The constructor checks the shapes.
struct SelectionJob {
  int64_t count = 0;
  int64_t most_kept = 0;
  float most_overlap = 0;
  /// With no list of groups: the columns of the scores, of which the first is the background's.
  int64_t classes = 0;
  Threshold score;
  Threshold size;

  SelectionJob() = default;
  SelectionJob(const Node& node, Inputs inputs);
};

/// Groups are kept apart as the export does it: each is moved by a multiple of the largest
/// coordinate, and all then suppress as one row. That rounds, and so decides the close calls.
template <typename On, typename Suppressor>
class SuppressBoxes final : public Kernel {
 public:
  explicit SuppressBoxes(const Node& node) : node_(node) {}

  /// Values that one thread takes the largest of.
  static constexpr int64_t fan_in = 64;
  static constexpr float lowest = -std::numeric_limits<float>::infinity();

  struct Table {
    SelectionJob job;
    const float* boxes = nullptr;
    const float* scores = nullptr;
    const int64_t* groups = nullptr;

    constexpr Corners corners(int64_t at) const { return Corners::read(boxes + 4 * at); }
    constexpr int64_t group(int64_t at) const {
      return job.classes > 0 ? at % job.classes : groups[at];
    }
    constexpr bool passes(int64_t at) const {
      return job.score.passes(scores[at]) && job.size.passes(corners(at).width(0)) &&
             job.size.passes(corners(at).height(0)) && (job.classes == 0 || group(at) > 0);
    }
  };

  /// A score of NaN is no candidate, though its box has a say in the largest coordinate.
  struct List {
    Table table;
    SortItem* items;
    float* largest;

    constexpr void operator()(int64_t at) const {
      items[at] = {last_key, at};
      largest[at] = lowest;
      if (table.passes(at)) {
        const Corners box = table.corners(at);
        largest[at] = larger(larger(box.left, box.top), larger(box.right, box.bottom));
        items[at].key = is_nan(table.scores[at]) ? last_key : ~sort_key(table.scores[at]);
      }
    }
  };

  /// Leaves the largest of values that lie `step` apart in the first of them.
  struct FindLargest {
    float* values;
    int64_t count;
    int64_t step;

    constexpr void operator()(int64_t part) const {
      const int64_t first = part * fan_in * step;
      float largest = lowest;
      for (int64_t at = first; at < std::min(first + fan_in * step, count); at += step) {
        largest = larger(largest, values[at]);
      }
      values[first] = largest;
    }
  };

  struct ReadBoxes {
    Table table;
    const SortItem* sorted;
    const float* largest;
    RankedBoxes ranked;

    constexpr void operator()(int64_t at) const {
      ranked.is_candidate[at] = sorted[at].key != last_key;
      std::array<float, 4> moved{};
      if (ranked.is_candidate[at]) {
        const float offset = static_cast<float>(table.group(sorted[at].index)) * (*largest + 1);
        table.corners(sorted[at].index).shifted(offset, offset).write(moved.data());
      }
      ranked.boxes[at] = Box::read(moved.data(), false);
    }
  };

  struct Write {
    Table table;
    const SortItem* sorted = nullptr;
    float* boxes = nullptr;
    float* scores = nullptr;
    int64_t* groups = nullptr;

    constexpr void operator()(int64_t at, int64_t number) const {
      const int64_t origin = sorted[at].index;
      table.corners(origin).write(boxes + 4 * number);
      scores[number] = table.scores[origin];
      groups[number] = table.group(origin);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const SelectionJob job(node_, shapes.inputs());
    return {[job](KernelContext& context) { run(job, context); },
            On::sort_scratch_bytes(job.count) + scratch_for<float>(job.count) +
                scratch_for<Box>(job.count) + scratch_for<bool>(job.count) +
                Suppressor::scratch_bytes(1, job.count) + On::compaction_scratch_bytes(job.count)};
  }

 private:
  static void run(const SelectionJob& job, KernelContext& context) {
    const Table table{job, elements<float>(context.input(0)), elements<float>(context.input(1)),
                      elements_or_null<int64_t>(context.inputs().find(2))};
    On on(context);
    auto* items = context.scratch<SortItem>(job.count);
    auto* largest = context.scratch<float>(job.count);
    on.for_each(job.count, 8, List{table, items, largest});
    for (int64_t step = 1; step < job.count; step *= fan_in) {
      on.for_each(ceil_divide(job.count, step * fan_in), fan_in,
                  FindLargest{largest, job.count, step});
    }
    const SortItem* sorted = on.sort(items, job.count, job.count, job.count);
    const RankedBoxes ranked{1,
                             job.count,
                             {job.most_overlap},
                             job.most_kept,
                             context.scratch<Box>(job.count),
                             context.scratch<bool>(job.count)};
    on.for_each(job.count, 8, ReadBoxes{table, sorted, largest, ranked});
    const bool* is_kept = Suppressor::run(context, ranked);
    on.compact_into(job.count, IsFlagged{is_kept},
                    Write{table, sorted, elements<float>(context.output(1)),
                          elements<float>(context.output(2)), elements<int64_t>(context.output(3))},
                    begin_padded_rows<On>(context));
  }

  const Node& node_;
};

}  // namespace tare::internal
