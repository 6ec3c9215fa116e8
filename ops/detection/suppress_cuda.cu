// A row's candidates are taken a round at a time: the whole GPU compares their pairs, and then one
// block settles each row. The pairs of a round fit in a bounded room.
#include "ops/detection/suppress_cuda.h"

#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

constexpr int64_t word_bits = 64;

struct Rounds {
  static constexpr int64_t most_words = 96;

  RankedBoxes job;
  /// Candidates in a round of one row, in words of bits.
  int64_t round_words;

  /// For each box: true until it is known to be suppressed.
  bool* is_kept = nullptr;
  /// By row: the boxes that earlier rounds have kept, and their number.
  Box* kept = nullptr;
  int64_t* kept_counts = nullptr;
  /// By row, word and candidate of the round: the earlier ones in that word that would suppress it.
  uint64_t* rivals = nullptr;

  explicit Rounds(const RankedBoxes& ranked)
      : job(ranked),
        round_words(std::clamp<int64_t>(ceil_divide(job.length, word_bits), 1, most_words)) {
    constexpr int64_t most_rivals = int64_t{1} << 20U;
    while (round_words > 1 && rival_count() > most_rivals) {
      round_words /= 2;
    }
  }

  constexpr int64_t round_size() const { return round_words * word_bits; }
  constexpr int64_t rival_count() const { return job.rows * round_words * round_size(); }
};

__global__ void begin_rounds(Rounds all) {
  for (const int64_t at : grid_range(all.job.rows * all.job.length)) {
    all.is_kept[at] = all.job.is_candidate[at];
    if (at < all.job.rows) {
      all.kept_counts[at] = 0;
    }
  }
}

/// What a block shares while it settles one word of candidates after another.
struct Settling {
  std::array<uint64_t, Rounds::most_words> chosen;
  /// For each candidate of the word: its rivals within it, and its place among the kept, or -1.
  std::array<uint64_t, word_bits> rivals;
  std::array<int64_t, word_bits> places;
  /// Several threads look at each candidate, and each at some of the earlier words.
  std::array<bool, block_threads> is_clear;
  int64_t kept_count;
};

/// A thread has one candidate, one word of the round, and its share of the boxes kept so far.
__global__ void compare_pairs(Rounds all, int64_t first) {
  const RankedBoxes& job = all.job;
  for (const int64_t index : grid_range(all.rival_count())) {
    int64_t row = index;
    const int64_t place = peel(row, all.round_size());
    const int64_t word = peel(row, all.round_words);
    const int64_t start = row * job.length + first;
    if (first + place >= job.length) {
      continue;
    }
    uint64_t rivals = 0;
    if (job.is_candidate[start + place] && all.kept_counts[row] < job.most_kept) {
      const Box box = all.job.boxes[start + place];
      for (int64_t kept = word; kept < all.kept_counts[row]; kept += all.round_words) {
        if (job.rule.suppresses(all.kept[row * job.length + kept], box) != 0) {
          all.is_kept[start + place] = false;
        }
      }
      const Box* earlier = all.job.boxes + start + word * word_bits;
      const auto count = static_cast<int>(std::min(place - word * word_bits, int64_t{word_bits}));
      for (int bit = 0; bit < count; ++bit) {
        rivals |= static_cast<uint64_t>(job.rule.suppresses(earlier[bit], box)) << bit;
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

__global__ void settle_round(Rounds all, int64_t first) {
  Settling& shared = *shared_memory<Settling>();
  const int64_t boxes = all.job.length;
  const int64_t bit = threadIdx.x % word_bits;
  for (const int64_t row : block_items(all.job.rows)) {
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
        all.kept[row * boxes + shared.places[bit]] = all.job.boxes[at];
      }
    }
  }
}

}  // namespace

uint64_t suppression_scratch_bytes(int64_t rows, int64_t length) {
  return scratch_for<bool>(rows * length) + scratch_for<Box>(rows * length) +
         scratch_for<int64_t>(rows) + scratch_for<uint64_t>(Rounds({rows, length}).rival_count());
}

bool* suppress(KernelContext& context, const RankedBoxes& ranked) {
  const int64_t count = ranked.rows * ranked.length;
  CudaStream& stream = stream_of(context);
  Rounds all(ranked);
  all.is_kept = context.scratch<bool>(count);
  all.kept = context.scratch<Box>(count);
  all.kept_counts = context.scratch<int64_t>(ranked.rows);
  all.rivals = context.scratch<uint64_t>(all.rival_count());
  launch_over(count, stream, begin_rounds, all);
  for (int64_t first = 0; first < ranked.length; first += all.round_size()) {
    launch_over(all.rival_count(), stream, compare_pairs, all, first);
    launch({ranked.rows, sizeof(Settling)}, stream, settle_round, all, first);
  }
  return all.is_kept;
}

}  // namespace tare::internal::cuda
