// Attention and tare.Attend on the CPU. A thread packs one head's keys and values, and then takes
// its queries in blocks whose scores stay in cache. All operands are read where they lie.
#include "ops/attention/few_queries_cpu.h"
#include "ops/attention/head_cpu.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/strided_copy.h"
#include "ops/cpu/vector_math.h"

namespace tare::internal::attention {
namespace {

/// Of a block.
constexpr int64_t most_rows = 96;

/// How the queries are cut, and what each thread has in its scratch.
struct Blocks {
  PackedLayout packed_keys;
  PackedLayout packed_values;
  int64_t rows = 0;
  int64_t for_each_head = 0;
  /// An odd number of cache lines, so that a tile's rows fall into different cache sets.
  int64_t score_stride;
  int64_t workers = 1;

  Blocks(const Job& job, int64_t threads)
      : packed_keys(job.problem.depth, job.problem.key_count),
        packed_values(job.problem.key_count, job.problem.value_depth),
        score_stride(round_up(job.problem.key_count, 32) + 16) {
    constexpr int64_t cached_scores = 32768;
    const Problem& problem = job.problem;
    const int64_t heads = job.heads.element_count();
    const double cost = static_cast<double>(heads * problem.query_count) *
                        static_cast<double>(problem.key_count) *
                        static_cast<double>(problem.depth + problem.value_depth);
    workers = cost >= least_task_cost ? threads : 1;
    // With fewer rows, streaming the keys and values past them would take longer than the products.
    const int64_t cached_rows = std::clamp(cached_scores / score_stride, most_rows / 4, most_rows);
    const int64_t wanted =
        std::max(ceil_divide(problem.query_count, cached_rows), ceil_divide(workers, heads));
    rows = std::min({problem.query_count, most_rows,
                     round_up(ceil_divide(problem.query_count, wanted), gemm_tile().rows)});
    for_each_head = ceil_divide(problem.query_count, rows);
  }

  /// The floats of the keys, the values, the scores, and a block of queries or results.
  std::array<int64_t, 4> parts() const {
    return {packed_keys.size(), packed_values.size(), checked_multiply(rows, score_stride),
            checked_multiply(rows, std::max(packed_keys.depth(), packed_values.columns()))};
  }
};

/// One thread's memory, and the work that it does there. It lies in scratch, so it needs no
/// destructor.
class alignas(64) Worker {
 public:
  Worker(const Problem& problem, const Blocks& blocks, DataType precision, KernelContext& context)
      : problem_(problem),
        blocks_(blocks),
        precision_(precision),
        keys_(context.scratch<float>(blocks.parts()[0])),
        values_(context.scratch<float>(blocks.parts()[1])),
        scores_(context.scratch<float>(blocks.parts()[2])),
        dense_(context.scratch<float>(blocks.parts()[3])) {}

  void attend(const Offsets& starts, int64_t first_query) {
    const FlushDenormals flush;
    head_.emplace(problem_, starts, precision_);
    first_query_ = first_query;
    rows_ = std::min(blocks_.rows, problem_.query_count - first_query);
    pack(starts);
    const int64_t visible = head_->keys_seen_by(first_query + rows_ - 1);
    find_scores(visible);
    std::array<float, most_rows> shares;
    for (int64_t row = 0; row < rows_; ++row) {
      shares[row] =
          head_->weigh(first_query + row, std::span(scores_ + row * blocks_.score_stride, visible));
    }
    mix_values(visible, shares);
  }

 private:
  const float* row_of(Operand operand, int64_t row) const { return head_->row_of(operand, row); }

  /// Heads that share their keys follow each other, and so do a head's blocks.
  void pack(const Offsets& starts) {
    const std::pair wanted(starts[keys], starts[values]);
    if (std::exchange(packed_for_, wanted) != wanted && problem_.key_count > 0) {
      const auto& steps = problem_.steps;
      blocks_.packed_keys.pack({row_of(keys, 0), steps[keys].column, steps[keys].row}, keys_);
      blocks_.packed_values.pack({row_of(values, 0), steps[values].row, steps[values].column},
                                 values_);
    }
  }

  void find_scores(int64_t visible) const {
    const auto [stride, step] = problem_.steps[queries];
    const int64_t depth = problem_.depth;
    const float* first = row_of(queries, first_query_);
    for (int64_t index = 0; step != 1 && index < rows_ * depth; ++index) {
      dense_[index] = first[index / depth * stride + index % depth * step];
    }
    multiply({.rows = rows_,
              .depth = depth,
              .columns = std::min(problem_.key_count, round_up(visible, gemm_tile().columns)),
              .a = step == 1 ? first : dense_,
              .a_stride = step == 1 ? stride : depth,
              .b = keys_,
              .c = scores_,
              .c_stride = blocks_.score_stride});
  }

  void mix_values(int64_t visible, std::span<const float> shares) const {
    const auto [stride, step] = problem_.steps[result];
    const int64_t columns = problem_.value_depth;
    auto* first = const_cast<float*>(row_of(result, first_query_));
    multiply_part({.rows = rows_,
                   .depth = problem_.key_count,
                   .columns = columns,
                   .a = scores_,
                   .a_stride = blocks_.score_stride,
                   .b = values_,
                   .c = step == 1 ? first : dense_,
                   .c_stride = step == 1 ? stride : columns},
                  0, visible);
    for (int64_t row = 0; row < rows_; ++row) {
      scale_row(shares[row], columns, step == 1 ? first + row * stride : dense_ + row * columns);
    }
    for (int64_t index = 0; step != 1 && index < rows_ * columns; ++index) {
      first[index / columns * stride + index % columns * step] = dense_[index];
    }
  }

  const Problem& problem_;
  const Blocks& blocks_;
  DataType precision_;
  float* keys_;
  float* values_;
  float* scores_;
  /// For queries or results whose rows do not lie together.
  float* dense_;
  /// Where the packed keys and values start in their tensors.
  std::optional<std::pair<int64_t, int64_t>> packed_for_;

  /// Of the block in hand.
  std::optional<Head> head_;
  int64_t first_query_ = 0;
  int64_t rows_ = 0;
};

class AttentionCpu final : public Kernel {
 public:
  explicit AttentionCpu(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    if (shapes.output(0).element_count() == 0) {
      return {[this](KernelContext& context) { write_presents(context); }};
    }
    const Job job = job_for(shapes);
    if (FewQueries::suits(job.problem)) {
      const FewQueries few(job);
      return {[this, job, few](KernelContext& context) {
                write_presents(context);
                few.attend(problem_for(job, context), node_.precision, context);
              },
              few.scratch_bytes()};
    }
    const Blocks blocks(job, shapes.threads().size());
    uint64_t bytes = 0;
    for (const int64_t floats : blocks.parts()) {
      bytes = checked_add(bytes, scratch_for<float>(floats));
    }
    return {[this, job, blocks](KernelContext& context) { run(job, blocks, context); },
            checked_multiply(bytes, static_cast<uint64_t>(blocks.workers)) +
                scratch_for<Worker>(blocks.workers)};
  }

 private:
  /// With a past, the keys and values are read from the outputs, where they lie together.
  Job job_for(const KernelShapes& shapes) const {
    if (!has_past()) {
      return Job::of(node_, shapes);
    }
    std::vector<const Tensor*> inputs;
    for (size_t index = 0; index < shapes.inputs().size(); ++index) {
      inputs.push_back(index == 1 || index == 2 ? &shapes.output(index)
                                                : shapes.inputs().find(index));
    }
    Job job = Job::of(node_, {Inputs(inputs), shapes.outputs(), shapes.threads()});
    job.problem.key_count = std::min(job.problem.key_count, shapes.output(1).shape()[2]);
    return job;
  }

  bool has_past() const { return node_.op == "Attention" && node_.input(4) != no_value; }

  Problem problem_for(const Job& job, const KernelContext& context) const {
    Problem problem = job.with_data(context);
    if (has_past()) {
      problem.data[keys] = context.output(1).data();
      problem.data[values] = context.output(2).data();
    }
    return problem;
  }

  void run(const Job& job, const Blocks& blocks, KernelContext& context) const {
    write_presents(context);
    const Problem problem = problem_for(job, context);
    auto* workers = context.scratch<Worker>(blocks.workers);
    for (int64_t index = 0; index < blocks.workers; ++index) {
      std::construct_at(workers + index, problem, blocks, node_.precision, context);
    }
    ThreadPool alone(1);
    ThreadPool& team = blocks.workers > 1 ? context.threads() : alone;
    team.for_each(job.heads.element_count() * blocks.for_each_head, [&](int64_t task, int worker) {
      const int64_t head = task / blocks.for_each_head;
      job.heads.for_each_element(head, head + 1, [&](const Offsets& starts) {
        workers[worker].attend(starts, task % blocks.for_each_head * blocks.rows);
      });
    });
  }

  /// The keys and the values, behind those of the past. An output has the number of its input.
  void write_presents(KernelContext& context) const {
    for (size_t number = 1; number <= 2; ++number) {
      if (!context.has_output(number)) {
        continue;
      }
      Tensor& joined = context.output(number);
      Region place = Region::whole(joined);
      if (const Tensor* past = context.inputs().find(number + 3)) {
        if (past->data() != joined.data()) {
          StridedCopy({DataType::float32, past->shape(), Region::whole(*past), place})(
              *past, joined, context.threads());
        }
        place.offset = past->shape()[2] * place.strides[2];
      }
      const Tensor& fresh = context.input(number);
      const Shape heads = heads_of(node_, fresh, false);
      StridedCopy({DataType::float32, heads, {0, strides_by_head(fresh.shape(), heads)}, place})(
          fresh, joined, context.threads());
    }
  }

  const Node& node_;
};

std::optional<std::string> unless_its_keys_lie_together(const EngineRequest& request) {
  const Node& node = request.node;
  if (node.input(4) != no_value && !(node.has_output(1) && node.has_output(2))) {
    return "takes a past only if it is to give the present";
  }
  return unless_fusable(request);
}

EngineBuilder fused_engine(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<AttentionCpu>)
      .named("fused", lowest_priority)
      .types(Float32Type::values);
}

TARE_ENGINE = fused_engine("Attention").unless(unless_its_keys_lie_together);
TARE_ENGINE = fused_engine("tare.Attend");

}  // namespace
}  // namespace tare::internal::attention
