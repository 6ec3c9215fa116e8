// Attention and tare.Attend on CUDA: the fused kernel, and the keys and values that are handed on.
#include <optional>

#include "ops/attention/fused_attention.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"

namespace tare::internal::cuda::attention {
namespace {

namespace shared = internal::attention;

/// The keys or the values, behind those of the past.
struct Present {
  FloatsIn past;
  FloatsIn fresh;
  FloatsOut joined;
  /// Of `joined`.
  int64_t heads;
  int64_t tokens;
  int64_t size;
  int64_t past_count;
  Strides fresh_strides;
};

__global__ void join_past(const __grid_constant__ Present job, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    int64_t item = index;
    const int64_t column = peel(item, job.size);
    const int64_t token = peel(item, job.tokens);
    const int64_t in_past = (item * job.past_count + token) * job.size + column;
    const int64_t head = peel(item, job.heads);
    const int64_t in_fresh = item * job.fresh_strides[0] + head * job.fresh_strides[1] +
                             (token - job.past_count) * job.fresh_strides[2] + column;
    store(token < job.past_count ? load(job.past, in_past) : load(job.fresh, in_fresh), job.joined,
          index);
  }
}

class AttentionCuda final : public Kernel {
 public:
  explicit AttentionCuda(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto job = shapes.output(0).element_count() > 0
                         ? std::optional(shared::Job::of(node_, shapes))
                         : std::nullopt;
    return {[this, job](KernelContext& context) {
      if (job) {
        attend({job->with_data(context), Indexer(job->heads)}, stream_of(context));
      }
      write_present(1, context);
      write_present(2, context);
    }};
  }

 private:
  /// The output has the number of its input.
  void write_present(size_t number, KernelContext& context) const {
    if (!context.has_output(number)) {
      return;
    }
    const Tensor& fresh = context.input(number);
    const Shape heads = shared::heads_of(node_, fresh, false);
    Tensor& joined = context.output(number);
    const int64_t tokens = joined.shape()[2];
    const Present job{floats_in(context.inputs().find(number + 3)),
                      floats_in(fresh),
                      floats_out(joined),
                      heads[1],
                      tokens,
                      heads[3],
                      tokens - heads[2],
                      shared::strides_by_head(fresh.shape(), heads)};
    launch_over(joined.element_count(), stream_of(context), join_past, job, joined.element_count());
  }

  const Node& node_;
};

TARE_CUDA_KERNEL(Attention, AttentionCuda)
    .named("fused", lowest_priority)
    .types(Float32Type::values)
    .mixes_floats()
    .unless(shared::unless_fusable);
TARE_CUDA_ENGINE = engine_of<AttentionCuda>("tare.Attend")
                       .named("fused", lowest_priority)
                       .types(Float32Type::values)
                       .mixes_floats();

}  // namespace
}  // namespace tare::internal::cuda::attention
