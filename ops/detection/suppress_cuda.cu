// A row's candidates are taken a round at a time, so that the pairs of a round fit in a bounded
// room. The whole GPU compares the pairs. Then, in a few sweeps, it judges all words of candidates
// at once: a box goes if one of its rivals is kept, and is kept once all of them have gone. Only
// the chains of rivals that are longer than the sweeps are left for one block to follow.
#include "ops/detection/suppress_cuda.h"

#include <utility>

#include "ops/cuda/indexer.h"

namespace tare::internal::cuda {
namespace {

constexpr int64_t word_bits = 64;
constexpr int threads_per_candidate = block_threads / word_bits;

/// Of a word of candidates. One that is neither kept nor open has gone.
struct Verdicts {
  uint64_t kept;
  uint64_t open;
};

struct Rounds {
  static constexpr int64_t most_words = 96;

  RankedBoxes job;
  /// Candidates in a round of one row, in words of bits.
  int64_t round_words;

  bool* is_kept = nullptr;
  /// For each box: whether one that an earlier round has kept suppresses it.
  bool* is_beaten = nullptr;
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
  constexpr int64_t word_count() const { return job.rows * round_words; }
  constexpr int64_t rival_count() const { return word_count() * round_size(); }

  /// A sweep is a launch, which a short round does not repay. Nor does one that is seldom needed,
  /// since the limit may have been reached before it.
  int64_t sweeps_from(int64_t first) const {
    constexpr int64_t most_sweeps = 6;
    return first < job.most_kept ? std::min(round_words / 4, most_sweeps) : 0;
  }
};

__global__ void begin_rounds(Rounds all) {
  for (const int64_t at : grid_range(all.job.rows * all.job.length)) {
    all.is_kept[at] = false;
    all.is_beaten[at] = false;
    if (at < all.job.rows) {
      all.kept_counts[at] = 0;
    }
  }
}

/// A thread has one candidate, one word of the round, and its share of the boxes kept so far.
__global__ void compare_pairs(Rounds all, int64_t first, Verdicts* verdicts) {
  const RankedBoxes& job = all.job;
  for (const int64_t index : grid_range(all.rival_count())) {
    int64_t row = index;
    const int64_t place = peel(row, all.round_size());
    const int64_t word = peel(row, all.round_words);
    const int64_t start = row * job.length + first;
    const int64_t end = all.kept_counts[row] < job.most_kept ? job.length - first : 0;
    if (place == word * word_bits) {
      uint64_t open = 0;
      for (int bit = 0; bit < word_bits && place + bit < end; ++bit) {
        open |= static_cast<uint64_t>(job.is_candidate[start + place + bit]) << bit;
      }
      verdicts[row * all.round_words + word] = {0, open};
    }
    if (place >= end || !job.is_candidate[start + place]) {
      continue;
    }
    const Box box = job.boxes[start + place];
    for (int64_t kept = word; kept < all.kept_counts[row]; kept += all.round_words) {
      if (job.rule.suppresses(all.kept[row * job.length + kept], box) != 0) {
        all.is_beaten[start + place] = true;
      }
    }
    const auto count = static_cast<int>(std::min(place - word * word_bits, int64_t{word_bits}));
    uint64_t rivals = 0;
    for (int bit = 0; bit < count; ++bit) {
      const Box earlier = job.boxes[start + word * word_bits + bit];
      rivals |= static_cast<uint64_t>(job.rule.suppresses(earlier, box)) << bit;
    }
    all.rivals[index] = rivals;
  }
}

/// What a block shares while it judges a word.
struct Judging {
  /// Several threads look at each candidate, and each at some of the earlier words.
  using Findings = std::array<bool, threads_per_candidate>;

  /// For each candidate: its rivals within the word.
  std::array<uint64_t, word_bits> rivals;
  std::array<Findings, word_bits> has_kept_rival;
  std::array<Findings, word_bits> has_open_rival;
  /// For the block that settles a row.
  std::array<Verdicts, Rounds::most_words> verdicts;
};

/// The part that depends on order. It only combines bits.
__device__ Verdicts judge_in_order(const Judging& shared, Verdicts word) {
  for (int bit = 0; bit < word_bits; ++bit) {
    const uint64_t own = word.open & (uint64_t{1} << bit);
    const uint64_t rivals = shared.rivals[bit];
    bool goes = (rivals & word.kept) != 0;
    bool waits = (rivals & word.open) != 0;
    for (int share = 0; share < threads_per_candidate; ++share) {
      goes |= shared.has_kept_rival[bit][share];
      waits |= shared.has_open_rival[bit][share];
    }
    word.kept |= goes || waits ? 0 : own;
    word.open ^= goes || !waits ? own : 0;
  }
  return word;
}

/// A whole block decides all that follows for one word from what is `known` of its row. Nothing
/// stays open if nothing is in the earlier words. `result` may be the word's own entry.
__device__ void judge_word(const Rounds& all, int64_t row, int64_t first, int64_t word,
                           const Verdicts* known, Verdicts& result) {
  Judging& shared = *shared_memory<Judging>();
  const int64_t bit = threadIdx.x % word_bits;
  const int64_t share = threadIdx.x / word_bits;
  const int64_t place = word * word_bits + bit;
  const uint64_t* rivals = all.rivals + row * all.round_words * all.round_size() + place;
  const bool is_open = ((known[word].open >> bit) & 1U) != 0;
  Verdicts found{0, 0};
  for (int64_t earlier = share; is_open && earlier < word; earlier += threads_per_candidate) {
    found.kept |= rivals[earlier * all.round_size()] & known[earlier].kept;
    found.open |= rivals[earlier * all.round_size()] & known[earlier].open;
  }
  shared.has_kept_rival[bit][share] =
      found.kept != 0 || (is_open && all.is_beaten[row * all.job.length + first + place]);
  shared.has_open_rival[bit][share] = found.open != 0;
  if (share == 0) {
    shared.rivals[bit] = is_open ? rivals[word * all.round_size()] : 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    result = judge_in_order(shared, known[word]);
  }
  __syncthreads();
}

/// A block has one word.
__global__ void sweep_words(Rounds all, int64_t first, const Verdicts* before, Verdicts* after) {
  for (const int64_t index : block_items(all.word_count())) {
    int64_t row = index;
    const int64_t word = peel(row, all.round_words);
    if (before[index].open != 0) {
      judge_word(all, row, first, word, before + row * all.round_words, after[index]);
    } else if (threadIdx.x == 0) {
      after[index] = before[index];
    }
  }
}

/// A block has one row. It judges the words that are still open, and applies the limit.
__global__ void settle_round(Rounds all, int64_t first, const Verdicts* swept) {
  Verdicts* verdicts = shared_memory<Judging>()->verdicts.data();
  const RankedBoxes& job = all.job;
  for (const int64_t row : block_items(job.rows)) {
    int64_t kept_count = all.kept_counts[row];
    for (const int64_t word : block_range(all.round_words)) {
      verdicts[word] = swept[row * all.round_words + word];
    }
    __syncthreads();
    for (int64_t word = 0; word < all.round_words && kept_count < job.most_kept; ++word) {
      if (verdicts[word].open != 0) {
        judge_word(all, row, first, word, verdicts, verdicts[word]);
      }
      const uint64_t kept = verdicts[word].kept;
      const uint64_t own = threadIdx.x < word_bits ? uint64_t{1} << threadIdx.x : 0;
      if (const int64_t number = kept_count + __popcll(kept & (own - 1));
          (kept & own) != 0 && number < job.most_kept) {
        const int64_t at = row * job.length + first + word * word_bits + threadIdx.x;
        all.is_kept[at] = true;
        all.kept[row * job.length + number] = job.boxes[at];
      }
      kept_count = std::min(kept_count + __popcll(kept), job.most_kept);
    }
    if (threadIdx.x == 0) {
      all.kept_counts[row] = kept_count;
    }
    __syncthreads();
  }
}

}  // namespace

uint64_t CudaSuppressor::scratch_bytes(int64_t rows, int64_t length) {
  const Rounds all({rows, length});
  return 2 * scratch_for<bool>(rows * length) + scratch_for<Box>(rows * length) +
         scratch_for<int64_t>(rows) + scratch_for<uint64_t>(all.rival_count()) +
         2 * scratch_for<Verdicts>(all.word_count());
}

bool* CudaSuppressor::run(KernelContext& context, const RankedBoxes& ranked) {
  const int64_t count = ranked.rows * ranked.length;
  CudaStream& stream = stream_of(context);
  Rounds all(ranked);
  all.is_kept = context.scratch<bool>(count);
  all.is_beaten = context.scratch<bool>(count);
  all.kept = context.scratch<Box>(count);
  all.kept_counts = context.scratch<int64_t>(ranked.rows);
  all.rivals = context.scratch<uint64_t>(all.rival_count());
  auto* verdicts = context.scratch<Verdicts>(all.word_count());
  auto* spare = context.scratch<Verdicts>(all.word_count());
  launch_over(count, stream, begin_rounds, all);
  for (int64_t first = 0; first < ranked.length; first += all.round_size()) {
    launch_over(all.rival_count(), stream, compare_pairs, all, first, verdicts);
    for (int64_t sweep = 0; sweep < all.sweeps_from(first); ++sweep) {
      launch({all.word_count(), sizeof(Judging)}, stream, sweep_words, all, first, verdicts, spare);
      std::swap(verdicts, spare);
    }
    launch({ranked.rows, sizeof(Judging)}, stream, settle_round, all, first, verdicts);
  }
  return all.is_kept;
}

}  // namespace tare::internal::cuda
