// The kernels that make regions and share them out, for every device. A `Suppressor` is a device's
// greedy suppression; suppress_cpu.h has the plain one.
#pragma once

#include "core/op/kernel.h"
#include "ops/detection/caffe2_detection.h"
#include "ops/detection/padded_rows.h"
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

/// The best anchors, decoded. Each image of each level has a row, in which its own come first.
struct Proposals {
  RankedBoxes ranked;
  Corners* corners = nullptr;
  float* scores = nullptr;
  int64_t images = 0;

  static uint64_t scratch_bytes(int64_t count) {
    return scratch_for<Box>(count) + scratch_for<bool>(count) + scratch_for<Corners>(count) +
           scratch_for<float>(count);
  }

  /// `longest` is the level that ranks the most.
  static Proposals in_scratch(KernelContext& context, int64_t levels, const ProposalJob& longest) {
    const int64_t count = levels * longest.images * longest.ranked;
    return {{levels * longest.images,
             longest.ranked,
             {longest.most_overlap, true},
             longest.most_kept,
             context.scratch<Box>(count),
             context.scratch<bool>(count)},
            context.scratch<Corners>(count),
            context.scratch<float>(count),
            longest.images};
  }

  constexpr int64_t count() const { return ranked.rows * ranked.length; }
  constexpr void write_region(int64_t at, float* region) const {
    region[0] = static_cast<float>(at / ranked.length % images);
    corners[at].write(region + 1);
  }
};

struct DecodeProposals {
  ProposalJob job;
  const SortItem* sorted;
  const float* scores;
  const float* deltas;
  const float* infos;
  const float* anchors;
  Proposals all;
  /// Where the level's rows start.
  int64_t first;

  constexpr void operator()(int64_t index) const {
    const int64_t at = first + index;
    const int64_t image = index / all.ranked.length;
    const int64_t rank = index % all.ranked.length;
    if (rank >= job.ranked) {
      all.ranked.boxes[at] = {};
      all.ranked.is_candidate[at] = false;
      return;
    }
    const int64_t plane = job.height * job.width;
    const int64_t position = sorted[image * job.per_image() + rank].index;
    const int64_t pixel = position % plane;
    const int64_t row = pixel / job.width;
    const float* delta = deltas + position / plane * 4 * plane + pixel;
    const float* info = infos + 3 * image;
    const Corners box =
        Corners::read(anchors + position / plane % job.anchors * 4)
            .shifted(static_cast<float>(pixel % job.width) * job.stride,
                     static_cast<float>(row) * job.stride)
            .moved({delta[0], delta[plane], delta[2 * plane], delta[3 * plane]}, job.extra)
            .clipped(std::trunc(info[0]), std::trunc(info[1]), job.extra);
    const float width = box.width(job.extra);
    const float height = box.height(job.extra);
    all.corners[at] = box;
    all.scores[at] = scores[position];
    all.ranked.boxes[at] = box.as_box(job.extra);
    all.ranked.is_candidate[at] = width >= job.least_size * info[2] &&
                                  height >= job.least_size * info[2] &&
                                  box.left + width / 2 < info[1] && box.top + height / 2 < info[0];
  }
};

/// Fills a level's rows from its four inputs. It takes the scratch to sort its scores.
template <typename On>
void decode_level(KernelContext& context, const ProposalJob& job, size_t level,
                  const Proposals& all) {
  const auto input = [&](size_t index) {
    return elements<float>(context.input(ProposalJob::input_count * level + index));
  };
  const int64_t total = job.images * job.per_image();
  const int64_t count = job.images * all.ranked.length;
  On on(context);
  auto* items = context.scratch<SortItem>(total);
  on.for_each(total, 2, ListScores{input(0), 0, items});
  on.for_each(
      count, 32,
      DecodeProposals{job, on.sort(items, total, job.per_image(), job.ranked), input(0), input(1),
                      input(2), input(3), all, static_cast<int64_t>(level) * count});
}

template <typename On, typename Suppressor>
class GenerateProposals final : public Kernel {
 public:
  explicit GenerateProposals(const Node& node) : node_(node) {}

  struct Write {
    Proposals all;
    float* regions = nullptr;
    float* scores = nullptr;

    constexpr void operator()(int64_t at, int64_t number) const {
      all.write_region(at, regions + 5 * number);
      if (scores != nullptr) {
        scores[number] = all.scores[at];
      }
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const ProposalJob job(node_, shapes.inputs());
    const int64_t count = job.images * job.ranked;
    return {[job](KernelContext& context) { run(job, context); },
            On::sort_scratch_bytes(shapes.input(0).element_count()) +
                Proposals::scratch_bytes(count) +
                Suppressor::scratch_bytes(job.images, job.ranked) +
                On::compaction_scratch_bytes(count)};
  }

 private:
  static void run(const ProposalJob& job, KernelContext& context) {
    const Proposals all = Proposals::in_scratch(context, 1, job);
    decode_level<On>(context, job, 0, all);
    On on(context);
    on.compact(all.count(), IsFlagged{Suppressor::run(context, all.ranked)}, [&](int64_t kept) {
      return Write{all, on.template make_output<float>(0, {kept, 5}),
                   on.template make_output<float>(1, {kept})};
    });
  }

  const Node& node_;
};

/// GenerateProposals for each level and then CollectRpnProposals, as padded rows.
template <typename On, typename Suppressor>
class ProposeOverLevels final : public Kernel {
 public:
  explicit ProposeOverLevels(const Node& node) : node_(node) {}

  struct ListSurvivors {
    const float* scores;
    const bool* is_kept;
    SortItem* items;

    constexpr void operator()(int64_t at) const {
      items[at] = {is_kept[at] ? ~sort_key(scores[at]) : last_key, at};
    }
  };

  struct IsSurvivor {
    const SortItem* sorted;

    constexpr bool operator()(int64_t rank) const { return sorted[rank].key != last_key; }
  };

  struct Write {
    Proposals all;
    const SortItem* sorted = nullptr;
    float* regions = nullptr;

    constexpr void operator()(int64_t rank, int64_t number) const {
      all.write_region(sorted[rank].index, regions + 5 * number);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const PyramidProposalJob job(node_, shapes.inputs());
    const int64_t rows = std::ssize(job.levels) * job.longest().images;
    const int64_t count = rows * job.longest().ranked;
    uint64_t bytes = Proposals::scratch_bytes(count) +
                     Suppressor::scratch_bytes(rows, job.longest().ranked) +
                     On::sort_scratch_bytes(count) + On::compaction_scratch_bytes(job.kept);
    for (const ProposalJob& level : job.levels) {
      bytes += On::sort_scratch_bytes(level.images * level.per_image());
    }
    return {[job](KernelContext& context) { run(job, context); }, bytes};
  }

 private:
  static void run(const PyramidProposalJob& job, KernelContext& context) {
    const Proposals all = Proposals::in_scratch(context, std::ssize(job.levels), job.longest());
    for (size_t level = 0; level < job.levels.size(); ++level) {
      decode_level<On>(context, job.levels[level], level, all);
    }
    On on(context);
    auto* items = context.scratch<SortItem>(all.count());
    on.for_each(all.count(), 2,
                ListSurvivors{all.scores, Suppressor::run(context, all.ranked), items});
    const SortItem* sorted = on.sort(items, all.count(), all.count(), job.kept);
    on.compact_into(job.kept, IsSurvivor{sorted},
                    Write{all, sorted, elements<float>(context.output(1))},
                    begin_padded_rows<On>(context));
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
