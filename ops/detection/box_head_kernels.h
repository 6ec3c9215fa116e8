// The kernels that turn a box head's outputs into detections, for every device.
#pragma once

#include "core/op/device_queue.h"
#include "ops/detection/proposal_kernels.h"

namespace tare::internal {

template <typename On>
class TransformBoxes final : public Kernel {
 public:
  explicit TransformBoxes(const Node& node) : node_(node) {}

  struct Transform {
    TransformJob job;
    const float* deltas;
    const float* infos;
    /// The rows of each image.
    const float* counts;
    float* output;
    Fault no_such_image;

    /// Caffe2 only counts the images' numbers, and takes the rows to come image by image.
    constexpr int64_t image_of(int64_t row) const {
      int64_t image = 0;
      while (image + 1 < job.images && row >= static_cast<int64_t>(counts[image])) {
        row -= static_cast<int64_t>(counts[image++]);
      }
      return image;
    }

    constexpr void operator()(int64_t at) const {
      const int64_t row = at / job.classes;
      if (const auto named = convert<int64_t>(job.regions.image(row));
          named < 0 || named >= job.images) {
        no_such_image.raise();
        Corners{}.write(output + 4 * at);
        return;
      }
      const float* info = infos + 3 * image_of(row);
      const Corners given = job.regions.corners(row);
      Corners{given.left / info[2], given.top / info[2], given.right / info[2],
              given.bottom / info[2]}
          .moved(weighted(deltas + 4 * at, job.weights), job.extra)
          .clipped(std::floor(info[0] / info[2] + 0.5F), std::floor(info[1] / info[2] + 0.5F),
                   job.extra)
          .scaled(job.applies_scale ? info[2] : 1)
          .write(output + 4 * at);
    }
  };

  struct CountRows {
    Regions regions;
    float* counts;

    constexpr void operator()(int64_t image) const {
      int64_t count = 0;
      for (int64_t row = 0; row < regions.count; ++row) {
        count += convert<int64_t>(regions.image(row)) == image ? 1 : 0;
      }
      counts[image] = static_cast<float>(count);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const TransformJob job(node_, shapes.inputs());
    return {[job](KernelContext& context) { run(job, context); }, scratch_for<float>(job.images)};
  }

 private:
  static void run(TransformJob job, KernelContext& context) {
    job.regions.data = elements<float>(context.input(0));
    On on(context);
    auto* counts = context.has_output(1) ? elements<float>(context.output(1))
                                         : context.scratch<float>(job.images);
    if (context.has_output(1) || job.images > 1) {
      on.for_each(job.images, job.regions.count, CountRows{job.regions, counts});
    }
    on.for_each(job.regions.count * job.classes, 32,
                Transform{job, elements<float>(context.input(1)), elements<float>(context.input(2)),
                          counts, elements<float>(context.output(0)),
                          on.fault("a region names an image that im_info does not have")});
  }

  const Node& node_;
};

/// Each class of each image has a line as long as all the rows, and its own rows come first in it.
template <typename On, typename Suppressor>
class LimitDetections final : public Kernel {
 public:
  explicit LimitDetections(const Node& node)
      : node_(node), pads_(node.op != caffe2_op("BoxWithNMSLimit")) {}

  struct Table {
    LimitJob job;
    const float* scores;
    const float* boxes;
    /// Each image's first row, and then the end of the last.
    const int64_t* starts;

    constexpr int64_t image_of(int64_t at) const { return at / job.rows / job.classes; }
    constexpr int64_t class_of(int64_t at) const { return at / job.rows % job.classes; }
    constexpr int64_t row_of(int64_t at) const { return starts[image_of(at)] + at % job.rows; }
    constexpr float score(int64_t at) const {
      return scores[row_of(at) * (job.classes + 1) + job.first_score + class_of(at)];
    }
    constexpr Corners corners(int64_t at) const {
      const int64_t column = job.shares_boxes ? 0 : 4 * (job.first_score + class_of(at));
      return Corners::read(boxes + row_of(at) * job.box_columns + column);
    }
  };

  /// There are few images, so one thread does it.
  struct FindStarts {
    LimitJob job;
    const float* splits;
    int64_t* starts;
    Fault wrong_sum;

    constexpr void operator()(int64_t /*only*/) const {
      starts[0] = 0;
      for (int64_t image = 0; image < job.images; ++image) {
        const int64_t count = splits != nullptr ? convert<int64_t>(splits[image]) : job.rows;
        const bool fits = count >= 0 && count <= job.rows - starts[image];
        starts[image + 1] = starts[image] + (fits ? count : 0);
        if (!fits || (image + 1 == job.images && starts[image + 1] != job.rows)) {
          wrong_sum.raise();
        }
      }
    }
  };

  struct ListCandidates {
    Table table;
    SortItem* items;

    constexpr void operator()(int64_t at) const {
      const bool counts = table.row_of(at) < table.starts[table.image_of(at) + 1] &&
                          table.score(at) > table.job.least_score;
      items[at] = {counts ? ~sort_key(table.score(at)) : last_key, at};
    }
  };

  struct ReadBoxes {
    Table table;
    const SortItem* sorted;
    RankedBoxes ranked;

    constexpr void operator()(int64_t at) const {
      ranked.is_candidate[at] = sorted[at].key != last_key;
      ranked.boxes[at] =
          ranked.is_candidate[at] ? table.corners(sorted[at].index).as_box(table.job.extra) : Box{};
    }
  };

  struct ListSurvivors {
    const SortItem* sorted;
    const bool* is_kept;
    SortItem* items;

    constexpr void operator()(int64_t at) const {
      items[at] = {is_kept[at] ? sorted[at].key : last_key, at};
    }
  };

  struct DropTheRest {
    LimitJob job;
    const SortItem* survivors;
    bool* is_kept;

    constexpr void operator()(int64_t at) const {
      if (at % (job.classes * job.rows) >= job.most_detections) {
        is_kept[survivors[at].index] = false;
      }
    }
  };

  struct Write {
    Table table{};
    const SortItem* sorted = nullptr;
    std::array<float*, 3> outputs{};
    int32_t* sources = nullptr;

    constexpr void operator()(int64_t at, int64_t number) const {
      const int64_t origin = sorted[at].index;
      outputs[0][number] = table.score(origin);
      table.corners(origin).write(outputs[1] + 4 * number);
      outputs[2][number] = static_cast<float>(table.job.first_label + table.class_of(origin));
      if (sources != nullptr) {
        sources[number] = static_cast<int32_t>(origin % table.job.rows);
      }
    }
  };

  /// The background's column stays 0.
  struct CountByClass {
    LimitJob job;
    const bool* is_kept;
    int32_t* counts;

    constexpr void operator()(int64_t at) const {
      const int64_t column = at % (job.classes + 1);
      const int64_t line = at / (job.classes + 1) * job.classes + column - 1;
      int32_t count = 0;
      for (int64_t row = 0; column > 0 && row < job.rows; ++row) {
        count += is_kept[line * job.rows + row] ? 1 : 0;
      }
      counts[at] = count;
    }
  };

  struct CountByImage {
    int64_t columns;
    const int32_t* by_class;
    float* counts;

    constexpr void operator()(int64_t image) const {
      counts[image] = 0;
      for (int64_t column = 0; column < columns; ++column) {
        counts[image] += static_cast<float>(by_class[image * columns + column]);
      }
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const LimitJob job(node_, shapes.inputs());
    const int64_t count = job.images * job.classes * job.rows;
    return {[this, job](KernelContext& context) { run(job, context); },
            scratch_for<int64_t>(job.images + 1) + 2 * On::sort_scratch_bytes(count) +
                scratch_for<Box>(count) + scratch_for<bool>(count) +
                Suppressor::scratch_bytes(job.images * job.classes, job.rows) +
                On::compaction_scratch_bytes(count) +
                scratch_for<int32_t>(job.images * (job.classes + 1))};
  }

 private:
  void run(const LimitJob& job, KernelContext& context) const {
    const int64_t count = job.images * job.classes * job.rows;
    On on(context);
    auto* starts = context.scratch<int64_t>(job.images + 1);
    on.for_each(
        1, job.images,
        FindStarts{job, context.inputs().has(2) ? elements<float>(context.input(2)) : nullptr,
                   starts,
                   on.fault("the rows of the images do not add up to those of the scores")});
    const Table table{job, elements<float>(context.input(0)), elements<float>(context.input(1)),
                      starts};

    auto* items = context.scratch<SortItem>(count);
    on.for_each(count, 8, ListCandidates{table, items});
    const SortItem* sorted = on.sort(items, count, job.rows, job.rows);
    const RankedBoxes ranked{job.images * job.classes,    job.rows,
                             {job.most_overlap, true},    job.most_detections,
                             context.scratch<Box>(count), context.scratch<bool>(count)};
    on.for_each(count, 8, ReadBoxes{table, sorted, ranked});
    bool* is_kept = Suppressor::run(context, ranked);

    items = context.scratch<SortItem>(count);
    on.for_each(count, 2, ListSurvivors{sorted, is_kept, items});
    on.for_each(count, 2,
                DropTheRest{job, on.sort(items, count, job.classes * job.rows, job.most_detections),
                            is_kept});

    if (pads_) {
      const auto padded = [&](size_t index) { return elements<float>(context.output(1 + index)); };
      on.compact_into(count, IsFlagged{is_kept},
                      Write{table, sorted, {padded(0), padded(1), padded(2)}},
                      begin_padded_rows<On>(context));
      return;
    }
    on.compact(count, IsFlagged{is_kept}, [&](int64_t kept) {
      return Write{
          table,
          sorted,
          {on.template make_output<float>(0, {kept}), on.template make_output<float>(1, {kept, 4}),
           on.template make_output<float>(2, {kept})},
          on.template make_output<int32_t>(4, {kept})};
    });
    if (context.has_output(3) || context.has_output(5)) {
      auto* by_class = context.has_output(5)
                           ? on.template make_output<int32_t>(5, {job.images, job.classes + 1})
                           : context.scratch<int32_t>(job.images * (job.classes + 1));
      on.for_each(job.images * (job.classes + 1), job.rows, CountByClass{job, is_kept, by_class});
      on.for_each(
          context.has_output(3) ? job.images : 0, job.classes,
          CountByImage{job.classes + 1, by_class, on.template make_output<float>(3, {job.images})});
    }
  }

  const Node& node_;
  /// It gives padded rows.
  bool pads_;
};

}  // namespace tare::internal
