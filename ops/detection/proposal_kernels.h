// The kernels that make regions and share them out, for every device. A `Suppressor` is a device's
// greedy suppression; suppress_cpu.h has the plain one.
#pragma once

#include "core/op/kernel.h"
#include "ops/detection/caffe2_detection.h"
#include "ops/reduce/sort_item.h"

namespace tare::internal {

/// Ranks a run of scores, which are numbered from `first`.
struct ListScores {
  const float* scores;
  int64_t first;
  SortItem* items;

  constexpr void operator()(int64_t index) const {
    items[first + index] = {~sort_key(scores[index]), first + index};
  }
};

struct IsFlagged {
  const bool* flags;

  constexpr bool operator()(int64_t index) const { return flags[index]; }
};

template <typename On, typename Suppressor>
class GenerateProposals final : public Kernel {
 public:
  explicit GenerateProposals(const Node& node) : node_(node) {}

  struct Decode {
    ProposalJob job;
    const SortItem* sorted;
    const float* deltas;
    const float* infos;
    const float* anchors;
    RankedBoxes ranked;
    Corners* corners;
    int64_t* positions;

    constexpr void operator()(int64_t at) const {
      const int64_t image = at / job.ranked;
      const int64_t plane = job.height * job.width;
      positions[at] = sorted[image * job.per_image() + at % job.ranked].index;
      const int64_t pixel = positions[at] % plane;
      const int64_t row = pixel / job.width;
      const float x = static_cast<float>(pixel % job.width) * job.stride;
      const float y = static_cast<float>(row) * job.stride;
      const Corners anchor = Corners::read(anchors + positions[at] / plane % job.anchors * 4);
      const float* delta = deltas + positions[at] / plane * 4 * plane + pixel;
      const float* info = infos + 3 * image;
      const Corners box =
          Corners{anchor.left + x, anchor.top + y, anchor.right + x, anchor.bottom + y}
              .moved({delta[0], delta[plane], delta[2 * plane], delta[3 * plane]}, job.extra)
              .clipped(std::trunc(info[0]), std::trunc(info[1]), job.extra);
      const float width = box.width(job.extra);
      const float height = box.height(job.extra);
      corners[at] = box;
      ranked.boxes[at] = box.as_box(job.extra);
      ranked.is_candidate[at] = width >= job.least_size * info[2] &&
                                height >= job.least_size * info[2] &&
                                box.left + width / 2 < info[1] && box.top + height / 2 < info[0];
    }
  };

  struct Write {
    int64_t per_image = 0;
    const Corners* corners = nullptr;
    const int64_t* positions = nullptr;
    const float* all_scores = nullptr;
    float* regions = nullptr;
    float* scores = nullptr;

    constexpr void operator()(int64_t at, int64_t number) const {
      const int64_t image = at / per_image;
      regions[5 * number] = static_cast<float>(image);
      corners[at].write(regions + 5 * number + 1);
      if (scores != nullptr) {
        scores[number] = all_scores[positions[at]];
      }
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const ProposalJob job(node_, shapes.inputs());
    const int64_t count = job.images * job.ranked;
    return {[job](KernelContext& context) { run(job, context); },
            On::sort_scratch_bytes(shapes.input(0).element_count()) + scratch_for<Box>(count) +
                scratch_for<bool>(count) + scratch_for<Corners>(count) +
                scratch_for<int64_t>(count) + Suppressor::scratch_bytes(job.images, job.ranked) +
                On::compaction_scratch_bytes(count)};
  }

 private:
  static void run(const ProposalJob& job, KernelContext& context) {
    const auto input = [&](size_t index) { return elements<float>(context.input(index)); };
    const int64_t total = context.input(0).element_count();
    const int64_t count = job.images * job.ranked;
    On on(context);
    auto* items = context.scratch<SortItem>(total);
    on.for_each(total, 2, ListScores{input(0), 0, items});
    const Decode decode{job,
                        on.sort(items, total, job.per_image(), job.ranked),
                        input(1),
                        input(2),
                        input(3),
                        {job.images,
                         job.ranked,
                         {job.most_overlap, true},
                         job.most_kept,
                         context.scratch<Box>(count),
                         context.scratch<bool>(count)},
                        context.scratch<Corners>(count),
                        context.scratch<int64_t>(count)};
    on.for_each(count, 32, decode);
    on.compact(count, IsFlagged{Suppressor::run(context, decode.ranked)}, [&](int64_t kept) {
      return Write{job.ranked,
                   decode.corners,
                   decode.positions,
                   input(0),
                   on.template make_output<float>(0, {kept, 5}),
                   on.template make_output<float>(1, {kept})};
    });
  }

  const Node& node_;
};

template <typename On>
class CollectProposals final : public Kernel {
 public:
  explicit CollectProposals(const Node& node) : node_(node) {}

  /// Writes those of the best that come from one level.
  struct Write {
    const SortItem* sorted;
    Regions level;
    int64_t first;
    float* output;

    constexpr void operator()(int64_t rank) const {
      if (const int64_t row = sorted[rank].index - first; row >= 0 && row < level.count) {
        level.write(row, output + 5 * rank);
      }
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const CollectionJob job(node_, shapes.inputs());
    return {[job](KernelContext& context) { run(job, context); },
            On::sort_scratch_bytes(job.total)};
  }

 private:
  static void run(const CollectionJob& job, KernelContext& context) {
    On on(context);
    auto* items = context.scratch<SortItem>(job.total);
    int64_t first = 0;
    for (size_t level = 0; level < job.levels; ++level) {
      const Tensor& scores = context.input(job.levels + level);
      on.for_each(scores.element_count(), 2, ListScores{elements<float>(scores), first, items});
      first += scores.element_count();
    }
    const SortItem* sorted = on.sort(items, job.total, job.total, job.kept);
    first = 0;
    for (size_t level = 0; level < job.levels; ++level) {
      const Regions regions = regions_in(context.input(level));
      on.for_each(job.kept, 5, Write{sorted, regions, first, elements<float>(context.output(0))});
      first += regions.count;
    }
  }

  const Node& node_;
};

template <typename On>
class DistributeProposals final : public SimpleKernel {
 public:
  explicit DistributeProposals(const Node& node) : job_(node) {}

  struct IsOfLevel {
    DistributionJob job;
    Regions regions;
    int64_t level;

    constexpr bool operator()(int64_t row) const {
      return job.level_of(regions.corners(row)) == level;
    }
  };

  struct Write {
    Regions regions;
    float* output = nullptr;
    /// The rows of the levels before.
    int64_t first = 0;
    int32_t* places = nullptr;

    constexpr void operator()(int64_t row, int64_t number) const {
      regions.write(row, output + 5 * number);
      places[row] = static_cast<int32_t>(first + number);
    }
  };

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return (shapes.output_count() - 1) *
           On::compaction_scratch_bytes(regions_in(shapes.input(0)).count);
  }

  void run(KernelContext& context) const override {
    const Regions regions = regions_in(context.input(0));
    On on(context);
    auto* places = on.template make_output<int32_t>(context.output_count() - 1, {regions.count});
    int64_t first = 0;
    for (int64_t level = job_.least_level; level <= job_.most_level; ++level) {
      on.compact(regions.count, IsOfLevel{job_, regions, level}, [&](int64_t count) {
        first += count;
        return Write{regions, on.template make_output<float>(level - job_.least_level, {count, 5}),
                     first - count, places};
      });
    }
  }

 private:
  DistributionJob job_;
};

template <typename On>
class SplitRegions final : public SimpleKernel {
 public:
  struct Split {
    Regions regions;
    float* boxes;
    int64_t* images;

    constexpr void operator()(int64_t row) const {
      regions.corners(row).write(boxes + 4 * row);
      images[row] = convert<int64_t>(regions.image(row));
    }
  };

  void run(KernelContext& context) const override {
    const Regions regions = regions_in(context.input(0));
    On(context).for_each(
        regions.count, 5,
        Split{regions, elements<float>(context.output(0)), elements<int64_t>(context.output(1))});
  }
};

}  // namespace tare::internal
