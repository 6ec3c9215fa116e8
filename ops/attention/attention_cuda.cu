// Attention and tare.Attend on CUDA: each describes its tensors to the fused kernel.
#include <optional>

#include "ops/attention/attention.h"
#include "ops/attention/fused_attention.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"

namespace tare::internal::cuda::attention {
namespace {

using AllStrides = std::array<Strides, operand_count>;

/// The last two axes of `shape` are the result's rows and columns, and the rest its heads.
Job job_over(const Shape& shape, const AllStrides& strides) {
  const int rows = shape.rank() - 2;
  Job job{.heads{sub_shape(shape, 0, rows), strides},
          .query_count = shape[rows],
          .value_depth = shape[rows + 1]};
  for (size_t operand = 0; operand < operand_count; ++operand) {
    job.steps[operand] = {strides[operand][rows], strides[operand][rows + 1]};
  }
  return job;
}

class AttendCuda final : public Kernel {
 public:
  explicit AttendCuda(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const AttendSizes sizes(node_, shapes.inputs());
    AllStrides strides{sizes.result_strides};
    for (size_t input = 0; input < operands.size(); ++input) {
      strides[operands[input]] = sizes.input_strides[input];
    }
    Job bound = job_over(sizes.product, strides);
    std::swap(bound.steps[keys].row, bound.steps[keys].column);
    bound.depth = sizes.depth;
    bound.key_count = sizes.key_count;
    bound.scale = node_.attribute("scale", 1.0F);
    bound.divides_by_factors = node_.flag("divides");
    bound.keeps_if = node_.flag("keeps_if", true);
    bound.filler = node_.attribute("filler", 0.0F);
    bound.zeroes_nans = node_.flag("zeroes_nans");
    return {[bound](KernelContext& context) {
      Job job = bound;
      job.give(result, &context.output(0));
      for (size_t input = 0; input < operands.size(); ++input) {
        job.give(operands[input], context.inputs().find(input));
      }
      attend(job, stream_of(context));
    }};
  }

 private:
  static constexpr std::array operands{queries, keys, values, factors, keeps, terms};

  const Node& node_;
};

/// Of [batch, heads, tokens, size], for a tensor in either of Attention's forms.
Strides strides_by_head(const Shape& stored, const Shape& heads) {
  return stored.rank() == 4 ? strides_of(stored)
                            : Strides{stored[1] * stored[2], heads[3], stored[2], 1};
}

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
  static std::optional<std::string> unless_fusable(const EngineRequest& request) {
    const Node& node = request.node;
    const DataType mask =
        node.input(3) != no_value ? request.model.values[node.inputs[3]].type : DataType::boolean;
    const auto mode = node.attribute<int64_t>("qk_matmul_output_mode", 0);
    if (node.has_output(3) || mode < 0 || mode > 3) {
      return "does not give the scores";
    }
    if (node.attribute<int64_t>("softmax_precision", 0) ==
            static_cast<int64_t>(DataType::float64) ||
        (mask != DataType::boolean && mask != DataType::float32)) {
      return "computes in float32, and takes only masks of that type or bool";
    }
    return std::nullopt;
  }

  explicit AttentionCuda(const Node& node) : node_(node), is_causal_(node.flag("is_causal")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto job =
        shapes.output(0).element_count() > 0 ? std::optional(job_for(shapes)) : std::nullopt;
    return {[this, job](KernelContext& context) {
      if (job) {
        run(*job, context);
      }
      write_present(1, context);
      write_present(2, context);
    }};
  }

 private:
  Shape heads_of(const Tensor& tensor, bool is_of_queries) const {
    return by_heads(tensor.shape(),
                    node_.attribute<int64_t>(is_of_queries ? "q_num_heads" : "kv_num_heads", 0));
  }

  // Its heads have two axes: the head of the keys, and the place among those that share it.
  Job job_for(const KernelShapes& shapes) const {
    const Inputs inputs = shapes.inputs();
    const Shape asking = heads_of(inputs[0], true);
    const Shape answering = heads_of(inputs[2], false);
    const int64_t sharing = asking[1] / answering[1];
    const auto own = [&](const Strides& four) {
      return Strides{four[0], four[1] * sharing, four[1], four[2], four[3]};
    };
    const auto shared = [&](size_t input) {
      if (!inputs.has(input)) {
        return Strides{};
      }
      const Shape& stored = inputs[input].shape();
      const Strides four =
          strides_by_head(stored, stored.rank() == 4 ? stored : heads_of(inputs[input], false));
      return Strides{four[0], four[1], 0, four[2], four[3]};
    };
    const Strides mask = inputs.has(3) ? own(strides_within(inputs[3], 4)) : Strides{};
    Job job = job_over({asking[0], answering[1], sharing, asking[2], answering[3]},
                       {own(strides_by_head(shapes.output(0).shape(), answering)),
                        own(strides_by_head(inputs[0].shape(), asking)),
                        shared(1),
                        shared(2),
                        shared(4),
                        shared(5),
                        {},
                        mask,
                        mask,
                        Strides{1}});
    job.depth = asking[3];
    job.has_past = inputs.has(4);
    job.past_count = job.has_past ? inputs[4].shape()[2] : 0;
    job.key_count = job.past_count + answering[2];
    if (inputs.has(3) && node_.opset >= 24 && inputs[3].shape().rank() > 0) {
      job.key_count = std::min(job.key_count, inputs[3].shape()[inputs[3].shape().rank() - 1]);
    }
    job.scale = node_.attribute("scale",
                                1 / std::sqrt(static_cast<float>(std::max<int64_t>(job.depth, 1))));
    job.softcap = node_.attribute("softcap", 0.0F);
    job.filler = -INFINITY;
    job.is_causal = is_causal_;
    job.zeroes_empty_rows = inputs.has(3) || inputs.has(6);
    return job;
  }

  static void run(Job job, KernelContext& context) {
    const Inputs inputs = context.inputs();
    const Operand mask = inputs.has(3) && inputs[3].type() == DataType::boolean ? keeps : terms;
    for (size_t input = 0;
         const Operand operand : {queries, keys, values, mask, past_keys, past_values, lengths}) {
      job.give(operand, inputs.find(input++));
    }
    job.give(result, &context.output(0));
    attend(job, stream_of(context));
  }

  /// The output has the number of its input.
  void write_present(size_t number, KernelContext& context) const {
    if (!context.has_output(number)) {
      return;
    }
    const Tensor& fresh = context.input(number);
    const Shape heads = heads_of(fresh, false);
    Tensor& joined = context.output(number);
    const int64_t tokens = joined.shape()[2];
    const Present job{floats_in(context.inputs().find(number + 3)),
                      floats_in(fresh),
                      floats_out(joined),
                      heads[1],
                      tokens,
                      heads[3],
                      tokens - heads[2],
                      strides_by_head(fresh.shape(), heads)};
    launch_over(joined.element_count(), stream_of(context), join_past, job, joined.element_count());
  }

  const Node& node_;
  bool is_causal_;
};

TARE_CUDA_KERNEL(Attention, AttentionCuda)
    .named("fused", 0)
    .types(Float32Type::values)
    .mixes_floats()
    .unless(AttentionCuda::unless_fusable);
TARE_CUDA_ENGINE = engine_of<AttendCuda>("tare.Attend")
                       .named("fused", 0)
                       .types(Float32Type::values)
                       .mixes_floats();

}  // namespace
}  // namespace tare::internal::cuda::attention
