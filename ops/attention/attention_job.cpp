#include "ops/attention/attention_job.h"

#include <cmath>

#include "ops/attention/attention.h"

namespace tare::internal::attention {
namespace {

using AllStrides = std::array<Strides, operand_count>;

/// The last two axes of `shape` are the result's rows and columns, and the rest its heads.
Job job_over(const Shape& shape, const AllStrides& strides) {
  const int rows = shape.rank() - 2;
  Job job{{sub_shape(shape, 0, rows), strides},
          {.query_count = shape[rows], .value_depth = shape[rows + 1]}};
  for (size_t operand = 0; operand < operand_count; ++operand) {
    job.problem.steps[operand] = {strides[operand][rows], strides[operand][rows + 1]};
  }
  return job;
}

/// Heads that share keys have two axes: the head of the keys, and the place among its sharers.
Strides of_each_sharer(const Strides& four, int64_t sharers) {
  return {four[0], four[1] * sharers, four[1], four[2], four[3]};
}

Strides for_all_sharers(const Strides& four) { return {four[0], four[1], 0, four[2], four[3]}; }

Job attend_job(const Node& node, const KernelShapes& shapes) {
  const std::vector operands{queries, keys, values, factors, keeps, terms};
  const AttendSizes sizes(node, shapes.inputs());
  AllStrides strides{sizes.result_strides};
  for (size_t input = 0; input < operands.size(); ++input) {
    strides[operands[input]] = sizes.input_strides[input];
  }
  Shape shape = sizes.product;
  if (const int64_t sharers = sizes.repeats; sharers > 1) {
    shape = {shape[0], shape[1] / sharers, sharers, shape[2], shape[3]};
    for (size_t operand = 0; operand < operand_count; ++operand) {
      strides[operand] = operand == keys || operand == values
                             ? for_all_sharers(strides[operand])
                             : of_each_sharer(strides[operand], sharers);
    }
  }
  Job job = job_over(shape, strides);
  job.operands = operands;
  Problem& problem = job.problem;
  std::swap(problem.steps[keys].row, problem.steps[keys].column);
  problem.depth = sizes.depth;
  problem.key_count = sizes.key_count;
  problem.scale = node.attribute("scale", 1.0F);
  problem.divides_by_factors = node.flag("divides");
  problem.keeps_if = node.flag("keeps_if", true);
  problem.filler = node.attribute("filler", 0.0F);
  problem.zeroes_nans = node.flag("zeroes_nans");
  return job;
}

Job attention_job(const Node& node, const KernelShapes& shapes) {
  const Inputs inputs = shapes.inputs();
  const Shape asking = heads_of(node, inputs[0], true);
  const Shape answering = heads_of(node, inputs[2], false);
  const int64_t sharing = asking[1] / answering[1];
  const auto own = [&](const Strides& four) { return of_each_sharer(four, sharing); };
  const auto shared = [&](size_t input) {
    if (!inputs.has(input)) {
      return Strides{};
    }
    const Shape& stored = inputs[input].shape();
    return for_all_sharers(stored.rank() == 4
                               ? Region::whole(inputs[input]).strides
                               : strides_by_head(stored, heads_of(node, inputs[input], false)));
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
  const Operand masks = inputs.has(3) && inputs[3].type() == DataType::boolean ? keeps : terms;
  job.operands = {queries, keys, values, masks, past_keys, past_values, lengths};
  Problem& problem = job.problem;
  problem.depth = asking[3];
  problem.has_past = inputs.has(4);
  problem.past_count = problem.has_past ? inputs[4].shape()[2] : 0;
  problem.key_count = problem.past_count + answering[2];
  if (inputs.has(3) && node.opset >= 24 && inputs[3].shape().rank() > 0) {
    problem.key_count =
        std::min(problem.key_count, inputs[3].shape()[inputs[3].shape().rank() - 1]);
  }
  problem.scale = node.attribute(
      "scale", 1 / std::sqrt(static_cast<float>(std::max<int64_t>(problem.depth, 1))));
  problem.softcap = node.attribute("softcap", 0.0F);
  problem.filler = -INFINITY;
  problem.is_causal = node.flag("is_causal");
  problem.zeroes_empty_rows = inputs.has(3) || inputs.has(6);
  return job;
}

}  // namespace

Job Job::of(const Node& node, const KernelShapes& shapes) {
  return node.op == "Attention" ? attention_job(node, shapes) : attend_job(node, shapes);
}

Problem Job::with_data(const KernelContext& context) const {
  Problem whole = problem;
  const auto give = [&](Operand operand, const Tensor* tensor) {
    if (tensor != nullptr) {
      whole.data[operand] = tensor->data();
      whole.types[operand] = tensor->type();
    }
  };
  give(result, &context.output(0));
  for (size_t input = 0; input < operands.size(); ++input) {
    give(operands[input], context.inputs().find(input));
  }
  return whole;
}

Shape heads_of(const Node& node, const Tensor& tensor, bool is_of_queries) {
  return by_heads(tensor.shape(),
                  node.attribute<int64_t>(is_of_queries ? "q_num_heads" : "kv_num_heads", 0));
}

Strides strides_by_head(const Shape& stored, const Shape& heads) {
  return stored.rank() == 4 ? strides_of(stored)
                            : Strides{stored[1] * stored[2], heads[3], stored[2], 1};
}

std::optional<std::string> unless_fusable(const EngineRequest& request) {
  const Node& node = request.node;
  const DataType mask =
      node.input(3) != no_value ? request.model.values[node.inputs[3]].type : DataType::boolean;
  const auto mode = node.attribute<int64_t>("qk_matmul_output_mode", 0);
  if (node.has_output(3) || mode < 0 || mode > 3) {
    return "does not give the scores";
  }
  if (node.attribute<int64_t>("softmax_precision", 0) == static_cast<int64_t>(DataType::float64) ||
      (mask != DataType::boolean && mask != DataType::float32)) {
    return "computes in float32, and takes only masks of that type or bool";
  }
  return std::nullopt;
}

}  // namespace tare::internal::attention
