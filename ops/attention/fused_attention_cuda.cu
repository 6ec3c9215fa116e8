// A block takes 64 queries of one head, and 64 columns of their results. It goes over the keys
// twice: for each row's largest score and sum, and then for the weights, which it multiplies by the
// values. So no sum is ever rescaled, which tensor cores would not allow in a portable way, and the
// weights are rounded just as the separate nodes round them.
#include "ops/attention/fused_attention.h"

#include "ops/attention/attention_tiles.h"
#include "ops/cuda/collective.h"
#include "ops/elementwise/expression.h"

namespace tare::internal::cuda::attention {
namespace {

constexpr int threads_of_a_row = block_threads / tile_side;

/// A thread's share of one row of a tile: every fourth score.
using Scores = std::array<float, tile_side / threads_of_a_row>;

/// Of a row's scores so far, with the sum of their exponentials after that is taken off.
struct Total {
  float largest = -INFINITY;
  float sum = 0;

  __device__ void add(const Total& other) {
    const float most = larger(largest, other.largest);
    sum =
        most == -INFINITY ? 0 : sum * expf(largest - most) + other.sum * expf(other.largest - most);
    largest = most;
  }
};

/// What one block does.
template <typename Tiles>
class QueryBlock {
 public:
  __device__ __forceinline__ QueryBlock(const Job& job, int64_t head, int64_t first_query)
      : job_(job),
        starts_(job.heads(head)),
        first_query_(first_query),
        key_limit_(job.key_count),
        lead_(job.past_count) {
    if (const void* all = job.data[lengths]) {
      const int64_t length = job.types[lengths] == DataType::int64
                                 ? static_cast<const int64_t*>(all)[starts_[lengths]]
                                 : static_cast<const int32_t*>(all)[starts_[lengths]];
      key_limit_ = std::min(length, key_limit_);
      lead_ = job.has_past ? lead_ : wrapping_subtract(length, job.query_count);
    }
    lead_ = std::clamp(lead_, -job.query_count, job.key_count);
    if (job.is_causal) {
      key_limit_ = std::min(key_limit_, first_query + tile_side + lead_);
    }
  }

  __device__ __forceinline__ void compute(int64_t first_column) const {
    const Total total = total_of_own_row();
    typename Tiles::Sums sums;
    for (int64_t first_key = 0; first_key < key_limit_; first_key += tile_side) {
      const Scores scores = scores_from(first_key);
#pragma unroll
      for (size_t index = 0; index < scores.size(); ++index) {
        tiles().left.set(own_row(), own_column(index), weight_of(scores[index], total));
      }
      fill(tiles().right, job_.steps[values].column == 1, [&](int key, int column) {
        return first_column + column < job_.value_depth
                   ? of_key<values, past_values>(first_key + key, first_column + column)
                   : 0;
      });
      add_product(sums, key_limit_ - first_key);
    }
    tiles().write(sums);
    __syncthreads();
    const FloatsOut output(const_cast<void*>(job_.data[result]), job_.types[result]);
    for_each_place(job_.steps[result].column == 1, [&](int row, int column) {
      if (first_query_ + row < job_.query_count && first_column + column < job_.value_depth) {
        store(tiles().result().at(row, column), output,
              offset<result>(first_query_ + row, first_column + column));
      }
    });
    __syncthreads();
  }

 private:
  __device__ static Tiles& tiles() { return *shared_memory<Tiles>(); }
  __device__ static int own_row() { return static_cast<int>(threadIdx.x / threads_of_a_row); }
  __device__ static int own_column(size_t index) {
    return static_cast<int>(threadIdx.x % threads_of_a_row + index * threads_of_a_row);
  }

  /// Neighbouring threads take neighbours in a row, or else in a column.
  template <typename Visit>
  __device__ __forceinline__ static void for_each_place(bool along_rows, const Visit& visit) {
    const auto inner = static_cast<int>(threadIdx.x % tile_side);
    for (auto outer = static_cast<int>(threadIdx.x / tile_side); outer < tile_side;
         outer += threads_of_a_row) {
      visit(along_rows ? outer : inner, along_rows ? inner : outer);
    }
  }

  template <typename Element, typename Read>
  __device__ __forceinline__ static void fill(Tile<Element>& tile, bool along_rows,
                                              const Read& read) {
    for_each_place(along_rows,
                   [&](int row, int column) { tile.set(row, column, read(row, column)); });
  }

  __device__ __forceinline__ static void add_product(typename Tiles::Sums& sums,
                                                     int64_t depth_left) {
    __syncthreads();
    tiles().add_product(sums, depth_left < tile_side ? static_cast<int>(depth_left) : tile_side);
    __syncthreads();
  }

  template <Operand operand>
  __device__ __forceinline__ int64_t offset(int64_t row, int64_t column) const {
    return starts_[operand] + row * job_.steps[operand].row + column * job_.steps[operand].column;
  }

  template <Operand operand>
  __device__ __forceinline__ float read(int64_t row, int64_t column) const {
    return load({job_.data[operand], job_.types[operand]}, offset<operand>(row, column));
  }

  template <Operand fresh, Operand past>
  __device__ __forceinline__ float of_key(int64_t key, int64_t column) const {
    if (key >= key_limit_) {
      return 0;
    }
    return key < job_.past_count ? read<past>(key, column)
                                 : read<fresh>(key - job_.past_count, column);
  }

  __device__ __forceinline__ float score_of(float product, int64_t query, int64_t key) const {
    if (query >= job_.query_count || key >= key_limit_ || (job_.is_causal && key > query + lead_)) {
      return -INFINITY;
    }
    float score = product * job_.scale;
    if (job_.data[factors] != nullptr) {
      const float factor = read<factors>(query, key);
      score = job_.divides_by_factors ? score / factor : score * factor;
    }
    if (job_.softcap > 0) {
      score = tanhf(score / job_.softcap) * job_.softcap;
    }
    if (const auto* flags = static_cast<const bool*>(job_.data[keeps]);
        flags != nullptr && flags[offset<keeps>(query, key)] != job_.keeps_if) {
      score = job_.filler;
    }
    return job_.data[terms] != nullptr ? score + read<terms>(query, key) : score;
  }

  __device__ __forceinline__ Scores scores_from(int64_t first_key) const {
    typename Tiles::Sums sums;
    for (int64_t first = 0; first < job_.depth; first += tile_side) {
      fill(tiles().left, job_.steps[queries].column == 1, [&](int row, int step) {
        return first_query_ + row < job_.query_count && first + step < job_.depth
                   ? read<queries>(first_query_ + row, first + step)
                   : 0;
      });
      fill(tiles().right, job_.steps[keys].column != 1, [&](int step, int key) {
        return first + step < job_.depth ? of_key<keys, past_keys>(first_key + key, first + step)
                                         : 0;
      });
      add_product(sums, job_.depth - first);
    }
    tiles().write(sums);
    __syncthreads();
    Scores scores{};
#pragma unroll
    for (size_t index = 0; index < scores.size(); ++index) {
      scores[index] = score_of(tiles().result().at(own_row(), own_column(index)),
                               first_query_ + own_row(), first_key + own_column(index));
    }
    __syncthreads();
    return scores;
  }

  __device__ __forceinline__ Total total_of_own_row() const {
    Total total;
    for (int64_t first_key = 0; first_key < key_limit_; first_key += tile_side) {
      const Scores scores = scores_from(first_key);
      Total part;
      for (const float score : scores) {
        part.largest = larger(part.largest, score);
      }
      for (const float score : scores) {
        part.sum += score == -INFINITY ? 0 : expf(score - part.largest);
      }
      total.add(part);
    }
    for (int distance = 1; distance < threads_of_a_row; distance *= 2) {
      total.add({__shfl_xor_sync(all_lanes, total.largest, distance),
                 __shfl_xor_sync(all_lanes, total.sum, distance)});
    }
    return total;
  }

  __device__ __forceinline__ float weight_of(float score, const Total& total) const {
    const float weight = expf(score - total.largest) / total.sum;
    const bool is_zeroed = (job_.zeroes_empty_rows && total.largest == -INFINITY) ||
                           (job_.zeroes_nans && is_nan(weight));
    return is_zeroed ? 0 : rounded_to(job_.types[queries], weight);
  }

  const Job& job_;
  StridedWalk<operand_count>::Offsets starts_;
  int64_t first_query_;
  /// No query of the block sees a key from here on.
  int64_t key_limit_;
  /// With `is_causal`, a query sees the keys up to its own position plus this.
  int64_t lead_;
};

template <typename Tiles>
__global__ void __launch_bounds__(block_threads)
    attend_blocks(const __grid_constant__ Job job, int64_t count) {
  for (int64_t head : block_items(count)) {
    const int64_t first_column = peel(head, ceil_divide(job.value_depth, tile_side)) * tile_side;
    const int64_t first_query = peel(head, ceil_divide(job.query_count, tile_side)) * tile_side;
    QueryBlock<Tiles>(job, head, first_query).compute(first_column);
  }
}

}  // namespace

void attend(const Job& job, CudaStream& stream) {
  const int64_t count = job.heads.count * ceil_divide(job.query_count, tile_side) *
                        ceil_divide(job.value_depth, tile_side);
  if (job.types[queries] == DataType::float16) {
    launch({count, sizeof(TensorCoreTiles)}, stream, attend_blocks<TensorCoreTiles>, job, count);
  } else {
    launch({count, sizeof(PlainTiles)}, stream, attend_blocks<PlainTiles>, job, count);
  }
}

}  // namespace tare::internal::cuda::attention
