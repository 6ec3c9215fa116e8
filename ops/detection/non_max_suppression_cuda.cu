// NonMaxSuppression on CUDA. A row is one class of one image, and its sorted candidates are taken a
// round at a time: the whole GPU compares their pairs, and then one block settles each row. The
// pairs of a round fit in a bounded room.
#include "ops/cuda/compact.h"
#include "ops/cuda/indexer.h"
#include "ops/cuda/sort.h"
#include "ops/detection/non_max_suppression.h"

namespace tare::internal::cuda {
namespace {

constexpr uint64_t no_candidate = ~uint64_t{0};
constexpr int64_t word_bits = 64;

/// Each array but the last two has an element for each candidate, row by row.
struct Candidates {
  Suppression job;
  int64_t rows = 0;
  /// Candidates in a round of one row, in words of bits.
  int64_t round_words = 0;

  Box* boxes = nullptr;
  /// True until it is known to be suppressed.
  bool* is_kept = nullptr;
  /// The boxes that earlier rounds have kept.
  Box* kept = nullptr;
  int64_t* kept_counts = nullptr;
  /// By row, word and candidate of the round: the earlier ones in that word that would suppress it.
  uint64_t* rivals = nullptr;

  constexpr int64_t round_size() const { return round_words * word_bits; }
  constexpr int64_t rival_count() const { return rows * round_words * round_size(); }

  explicit Candidates(Inputs inputs) : job(inputs) {
    constexpr int64_t most_rivals = int64_t{1} << 20U;
    rows = job.boxes > 0 ? inputs[1].element_count() / job.boxes : 0;
    round_words = std::clamp<int64_t>(ceil_divide(job.boxes, word_bits), 1, most_words);
    while (round_words > 1 && rival_count() > most_rivals) {
      round_words /= 2;
    }
  }

  static constexpr int64_t most_words = 96;
};

/// What a block shares while it settles one word of candidates after another.
struct Settling {
  std::array<uint64_t, Candidates::most_words> chosen;
  /// For each candidate of the word: its rivals within it, and its place among the kept, or -1.
  std::array<uint64_t, word_bits> rivals;
  std::array<int64_t, word_bits> places;
  /// Several threads look at each candidate, and each at some of the earlier words.
  std::array<bool, block_threads> is_clear;
  int64_t kept_count;
};

__global__ void list_candidates(Suppression job, const float* scores, int64_t count,
                                SortItem* items) {
  for (const int64_t index : grid_range(count)) {
    items[index] = {job.is_candidate(scores[index]) ? ~sort_key(scores[index]) : no_candidate,
                    index};
  }
}

__global__ void read_boxes(Candidates all, const float* boxes, bool centred,
                           const SortItem* sorted) {
  const Suppression& job = all.job;
  for (const int64_t at : grid_range(all.rows * job.boxes)) {
    const int64_t row = at / job.boxes;
    all.boxes[at] = Box::read(
        boxes + 4 * (row / job.classes * job.boxes + sorted[at].index % job.boxes), centred);
    all.is_kept[at] = sorted[at].key != no_candidate;
    if (at == row * job.boxes) {
      all.kept_counts[row] = 0;
    }
  }
}

/// A thread has one candidate, one word of the round, and its share of the boxes kept so far.
__global__ void compare_pairs(Candidates all, int64_t first, const SortItem* sorted) {
  const Suppression& job = all.job;
  for (const int64_t index : grid_range(all.rival_count())) {
    int64_t row = index;
    const int64_t place = peel(row, all.round_size());
    const int64_t word = peel(row, all.round_words);
    const int64_t start = row * job.boxes + first;
    if (first + place >= job.boxes) {
      continue;
    }
    uint64_t rivals = 0;
    if (sorted[start + place].key != no_candidate && all.kept_counts[row] < job.most_kept) {
      const Box box = all.boxes[start + place];
      for (int64_t kept = word; kept < all.kept_counts[row]; kept += all.round_words) {
        if (box.overlaps(all.kept[row * job.boxes + kept], job.most_overlap) != 0) {
          all.is_kept[start + place] = false;
        }
      }
      const Box* earlier = all.boxes + start + word * word_bits;
      const auto count = static_cast<int>(std::min(place - word * word_bits, int64_t{word_bits}));
      for (int bit = 0; bit < count; ++bit) {
        rivals |= static_cast<uint64_t>(box.overlaps(earlier[bit], job.most_overlap)) << bit;
      }
    }
    all.rivals[index] = rivals;
  }
}

/// The part that depends on order. It only combines bits.
__device__ void settle_word(Settling& shared, int64_t word, int64_t kept_count, int64_t most_kept) {
  uint64_t chosen = 0;
  for (int bit = 0; bit < word_bits; ++bit) {
    int keeps = static_cast<int>(kept_count < most_kept) &
                static_cast<int>((shared.rivals[bit] & chosen) == 0);
    for (int thread = bit; thread < block_threads; thread += word_bits) {
      keeps &= static_cast<int>(shared.is_clear[thread]);
    }
    chosen |= static_cast<uint64_t>(keeps) << bit;
    shared.places[bit] = keeps != 0 ? kept_count : -1;
    kept_count += keeps;
  }
  shared.chosen[word] = chosen;
  shared.kept_count = kept_count;
}

__global__ void settle_round(Candidates all, int64_t first) {
  Settling& shared = *shared_memory<Settling>();
  const int64_t boxes = all.job.boxes;
  const int64_t bit = threadIdx.x % word_bits;
  for (const int64_t row : block_items(all.rows)) {
    int64_t kept_count = all.kept_counts[row];
    for (int64_t word = 0; word < all.round_words && first + word * word_bits < boxes; ++word) {
      const int64_t place = word * word_bits + bit;
      const int64_t at = row * boxes + first + place;
      const bool exists = first + place < boxes;
      const uint64_t* rivals = all.rivals + row * all.round_words * all.round_size() + place;
      uint64_t clashes = 0;
      for (int64_t earlier = threadIdx.x / word_bits; exists && earlier < word;
           earlier += block_threads / word_bits) {
        clashes |= rivals[earlier * all.round_size()] & shared.chosen[earlier];
      }
      const bool leads = threadIdx.x < word_bits;
      shared.is_clear[threadIdx.x] = exists && clashes == 0 && (!leads || all.is_kept[at]);
      if (leads) {
        shared.rivals[bit] = exists ? rivals[word * all.round_size()] : 0;
      }
      __syncthreads();
      if (threadIdx.x == 0) {
        settle_word(shared, word, kept_count, all.job.most_kept);
        all.kept_counts[row] = shared.kept_count;
      }
      __syncthreads();
      kept_count = shared.kept_count;
      if (leads && exists) {
        all.is_kept[at] = shared.places[bit] >= 0;
      }
      if (leads && shared.places[bit] >= 0) {
        all.kept[row * boxes + shared.places[bit]] = all.boxes[at];
      }
    }
  }
}

struct IsKept {
  const bool* flags;

  __device__ bool operator()(int64_t index) const { return flags[index]; }
};

struct WriteRow {
  int64_t classes = 0;
  int64_t boxes = 0;
  const SortItem* sorted = nullptr;
  int64_t* output = nullptr;

  __device__ void operator()(int64_t index, int64_t number) const {
    write_selection(sorted[index].index, classes, boxes, output + 3 * number);
  }
};

class NonMaxSuppressionCuda final : public Kernel {
 public:
  explicit NonMaxSuppressionCuda(const Node& node) : centred_(node.flag("center_point_box")) {}

  uint64_t scratch_bytes(const KernelContext& context) const override {
    const int64_t count = context.input(1).element_count();
    const Candidates all(context.inputs());
    return sort_scratch_bytes(count) + 2 * scratch_for<Box>(count) + scratch_for<bool>(count) +
           scratch_for<int64_t>(all.rows) + scratch_for<uint64_t>(all.rival_count()) +
           compaction_scratch_bytes(count);
  }

  void run(KernelContext& context) const override {
    Candidates all(context.inputs());
    const Suppression& job = all.job;
    const int64_t count = context.input(1).element_count();
    CudaStream& stream = stream_of(context);
    auto* items = context.scratch<SortItem>(count);
    launch_over(count, stream, list_candidates, job, elements<float>(context.input(1)), count,
                items);
    const SortItem* sorted = sort_rows(context, items, count, job.boxes);
    all.boxes = context.scratch<Box>(count);
    all.is_kept = context.scratch<bool>(count);
    all.kept = context.scratch<Box>(count);
    all.kept_counts = context.scratch<int64_t>(all.rows);
    all.rivals = context.scratch<uint64_t>(all.rival_count());
    launch_over(count, stream, read_boxes, all, elements<float>(context.input(0)), centred_,
                sorted);
    for (int64_t first = 0; first < job.boxes; first += all.round_size()) {
      launch_over(all.rival_count(), stream, compare_pairs, all, first, sorted);
      launch({all.rows, sizeof(Settling)}, stream, settle_round, all, first);
    }
    compact(context, count, IsKept{all.is_kept}, [&](int64_t total) {
      context.output(0) = queue_of(context).memory().make(DataType::int64, {total, 3});
      return WriteRow{job.classes, job.boxes, sorted, elements<int64_t>(context.output(0))};
    });
  }

 private:
  bool centred_;
};

TARE_CUDA_KERNEL(NonMaxSuppression, NonMaxSuppressionCuda).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
