#include "ops/attention/few_queries_cpu.h"

#include "ops/attention/head_cpu.h"
#include "ops/attention/key_products_cpu.h"
#include "ops/cpu/denormals.h"

namespace tare::internal::attention {
namespace {

/// It is fixed, so that the order of the sums does not depend on the number of threads.
constexpr int64_t keys_in_a_stretch = 128;

}  // namespace

class FewQueries::Run {
 public:
  Run(const FewQueries& sizes, const Problem& problem, DataType precision, KernelContext& context)
      : sizes_(sizes),
        problem_(problem),
        precision_(precision),
        threads_(context.threads()),
        group_count_(sizes.groups_.element_count()),
        queries_(context.scratch<float>(sizes.parts()[0])),
        scores_(context.scratch<float>(sizes.parts()[1])),
        factors_(context.scratch<float>(sizes.parts()[2])),
        sums_(context.scratch<float>(sizes.parts()[3])) {}

  void attend() const {
    for_each_row(problem_.depth, &Run::gather_query);
    for_each_stretch(problem_.depth, &Run::score);
    for_each_row(4 * problem_.key_count, &Run::weigh);
    for_each_stretch(problem_.value_depth, &Run::mix);
    for_each_row(sizes_.stretches_ * problem_.value_depth, &Run::write_result);
  }

 private:
  struct Row {
    /// Among those of all groups.
    int64_t index;
    Head head;
    int64_t query;
  };

  /// Those of its keys that any query sees, which may be none.
  struct Stretch {
    int64_t number;
    int64_t first_row;
    Head head;
    int64_t first_key;
    int64_t key_count;

    Rows<const float> of(Operand operand, const Problem& problem) const {
      return {head.row_of(operand, first_key), problem.steps[operand].row, key_count};
    }
  };

  Head head_of(int64_t group, int64_t sharer) const {
    Offsets starts{};
    sizes_.groups_.for_each_element(group, group + 1, [&](const Offsets& at) { starts = at; });
    for (size_t operand = 0; operand < operand_count; ++operand) {
      starts[operand] += sharer * sizes_.sharers_.strides[operand];
    }
    return {problem_, starts, precision_};
  }

  int64_t visible_keys(const Head& head) const {
    return head.keys_seen_by(problem_.query_count - 1);
  }

  void for_each_row(int64_t cost, void (Run::*work)(const Row&) const) const {
    threads_.for_ranges(group_count_ * sizes_.rows_, cost, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t own = index % sizes_.rows_;
        (this->*work)({index, head_of(index / sizes_.rows_, own / problem_.query_count),
                       own % problem_.query_count});
      }
    });
  }

  void for_each_stretch(int64_t depth, void (Run::*work)(const Stretch&) const) const {
    const int64_t cost = keys_in_a_stretch * depth * sizes_.rows_;
    threads_.for_ranges(sizes_.stretches_ * group_count_, cost, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t number = task / group_count_;
        const int64_t group = task % group_count_;
        const Head head = head_of(group, 0);
        const int64_t first = number * keys_in_a_stretch;
        (this->*work)({number, group * sizes_.rows_, head, first,
                       std::clamp<int64_t>(visible_keys(head) - first, 0, keys_in_a_stretch)});
      }
    });
  }

  float* scores_of(int64_t row) const { return scores_ + row * problem_.key_count; }
  float* sums_of(int64_t row, int64_t stretch) const {
    return sums_ + (stretch * group_count_ * sizes_.rows_ + row) * problem_.value_depth;
  }

  void gather_query(const Row& row) const {
    const float* query = row.head.row_of(queries, row.query);
    for (int64_t at = 0; at < problem_.depth; ++at) {
      queries_[row.index * problem_.depth + at] = query[at * problem_.steps[queries].column];
    }
  }

  void score(const Stretch& stretch) const {
    score_keys(
        {queries_ + stretch.first_row * problem_.depth, problem_.depth, sizes_.rows_},
        stretch.of(keys, problem_), problem_.depth,
        {scores_of(stretch.first_row) + stretch.first_key, problem_.key_count, sizes_.rows_});
  }

  void weigh(const Row& row) const {
    factors_[row.index] =
        row.head.weigh(row.query, std::span(scores_of(row.index), visible_keys(row.head)));
  }

  void mix(const Stretch& stretch) const {
    mix_values({scores_of(stretch.first_row) + stretch.first_key, problem_.key_count, sizes_.rows_},
               stretch.of(values, problem_), problem_.value_depth,
               {sums_of(stretch.first_row, stretch.number), problem_.value_depth, sizes_.rows_});
  }

  void write_result(const Row& row) const {
    const std::span total(sums_of(row.index, 0), problem_.value_depth);
    for (int64_t stretch = 1; stretch < sizes_.stretches_; ++stretch) {
      std::transform(total.begin(), total.end(), sums_of(row.index, stretch), total.begin(),
                     std::plus());
    }
    auto* destination = const_cast<float*>(row.head.row_of(result, row.query));
    for (int64_t at = 0; at < problem_.value_depth; ++at) {
      destination[at * problem_.steps[result].column] = total[at] * factors_[row.index];
    }
  }

  const FewQueries& sizes_;
  const Problem& problem_;
  DataType precision_;
  ThreadPool& threads_;
  int64_t group_count_;
  float* queries_;
  float* scores_;
  float* factors_;
  float* sums_;
};

bool FewQueries::suits(const Problem& problem) {
  constexpr int64_t most_queries = 4;
  return problem.query_count <= most_queries && problem.key_count > 0 &&
         problem.steps[keys].column == 1 && problem.steps[values].column == 1;
}

FewQueries::FewQueries(const Job& job)
    : groups_(job.heads),
      stretches_(ceil_divide(job.problem.key_count, keys_in_a_stretch)),
      key_count_(job.problem.key_count),
      depth_(job.problem.depth),
      value_depth_(job.problem.value_depth) {
  const Offsets& steps = groups_.axis(0).strides;
  if (steps[keys] == 0 && steps[values] == 0 && steps[lengths] == 0) {
    sharers_ = groups_.take_axis(0);
  }
  rows_ = sharers_.size * job.problem.query_count;
}

std::array<int64_t, 4> FewQueries::parts() const {
  const int64_t rows = groups_.element_count() * rows_;
  return {checked_multiply(rows, depth_), checked_multiply(rows, key_count_), rows,
          checked_multiply(checked_multiply(rows, stretches_), value_depth_)};
}

uint64_t FewQueries::scratch_bytes() const {
  uint64_t bytes = 0;
  for (const int64_t floats : parts()) {
    bytes = checked_add(bytes, scratch_for<float>(floats));
  }
  return bytes;
}

void FewQueries::attend(const Problem& problem, DataType precision, KernelContext& context) const {
  Run(*this, problem, precision, context).attend();
}

}  // namespace tare::internal::attention
