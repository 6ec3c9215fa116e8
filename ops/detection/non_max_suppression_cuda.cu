// NonMaxSuppression on CUDA. A block takes one class of one image, and goes through its sorted
// candidates a block's worth at a time. Memory grows with the boxes, and not with their pairs.
#include "ops/cuda/compact.h"
#include "ops/cuda/sort.h"
#include "ops/detection/non_max_suppression.h"

namespace tare::internal::cuda {
namespace {

constexpr uint64_t no_candidate = ~uint64_t{0};
constexpr int word_bits = 64;

/// A bit for each thread of a block.
using ThreadSet = std::array<uint64_t, block_threads / word_bits>;

struct Round {
  std::array<Box, block_threads> boxes;
  /// For each candidate, the earlier ones of this round that would suppress it.
  std::array<ThreadSet, block_threads> rivals;
  /// At first, whether it has survived the earlier rounds; then its place among the kept, or -1.
  std::array<int64_t, block_threads> places;
  int64_t kept_count;
};

__global__ void list_candidates(Suppression job, const float* scores, int64_t count,
                                SortItem* items) {
  for (const int64_t index : grid_range(count)) {
    items[index] = {job.is_candidate(scores[index]) ? ~sort_key(scores[index]) : no_candidate,
                    index};
  }
}

/// The part that depends on order. It only combines bits, for one block's worth of candidates.
__device__ void settle_round(Round& round, int64_t kept_count, int64_t most_kept) {
  ThreadSet chosen{};
  for (int thread = 0; thread < block_threads; ++thread) {
    bool keeps = round.places[thread] != 0 && kept_count < most_kept;
    for (size_t word = 0; word < chosen.size(); ++word) {
      keeps = keeps && (round.rivals[thread][word] & chosen[word]) == 0;
    }
    chosen[thread / word_bits] |= keeps ? uint64_t{1} << (thread % word_bits) : 0;
    round.places[thread] = keeps ? kept_count++ : -1;
  }
  round.kept_count = kept_count;
}

__global__ void suppress(Suppression job, int64_t rows, const float* boxes, bool centred,
                         const SortItem* sorted, Box* all_kept, bool* is_kept) {
  Round& round = *shared_memory<Round>();
  const unsigned thread = threadIdx.x;
  for (const int64_t row : block_items(rows)) {
    Box* kept = all_kept + row * job.boxes;
    int64_t kept_count = 0;
    for (int64_t first = row * job.boxes, end = first + job.boxes; first < end;
         first += block_threads) {
      const int64_t at = first + thread;
      bool survives = at < end && sorted[at].key != no_candidate && kept_count < job.most_kept;
      const Box box = survives ? Box::read(boxes + 4 * (row / job.classes * job.boxes +
                                                        sorted[at].index % job.boxes),
                                           centred)
                               : Box{};
      for (int64_t index = 0; index < kept_count && survives; ++index) {
        survives = box.overlaps(kept[index], job.most_overlap) == 0;
      }
      round.boxes[thread] = box;
      round.places[thread] = survives ? 1 : 0;
      round.rivals[thread] = {};
      __syncthreads();
      for (unsigned earlier = 0; earlier < thread && survives; ++earlier) {
        round.rivals[thread][earlier / word_bits] |=
            static_cast<uint64_t>(box.overlaps(round.boxes[earlier], job.most_overlap))
            << (earlier % word_bits);
      }
      __syncthreads();
      if (thread == 0) {
        settle_round(round, kept_count, job.most_kept);
      }
      __syncthreads();
      if (at < end) {
        is_kept[at] = round.places[thread] >= 0;
      }
      if (round.places[thread] >= 0) {
        kept[round.places[thread]] = box;
      }
      kept_count = round.kept_count;
      __syncthreads();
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
    return sort_scratch_bytes(count) + scratch_for<Box>(count) + scratch_for<bool>(count) +
           compaction_scratch_bytes(count);
  }

  void run(KernelContext& context) const override {
    const Suppression job(context.inputs());
    const int64_t count = context.input(1).element_count();
    const int64_t rows = count > 0 ? count / job.boxes : 0;
    auto* items = context.scratch<SortItem>(count);
    launch_over(count, stream_of(context), list_candidates, job, elements<float>(context.input(1)),
                count, items);
    const SortItem* sorted = sort_rows(context, items, count, job.boxes);
    auto* kept = context.scratch<Box>(count);
    auto* is_kept = context.scratch<bool>(count);
    launch({rows, sizeof(Round)}, stream_of(context), suppress, job, rows,
           elements<float>(context.input(0)), centred_, sorted, kept, is_kept);
    compact(context, count, IsKept{is_kept}, [&](int64_t total) {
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
