// Softmax and the normalizations on CUDA. A warp or a block takes each row.
#include "ops/cuda/collective.h"
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
#include "ops/elementwise/expression.h"
#include "ops/norm/normalization.h"

namespace tare::internal::cuda {
namespace {

template <typename Team>
__global__ void softmax(FloatsIn input, AxisSplit rows, bool logarithm, FloatsOut output) {
  for (int64_t outer : Team::rows(rows.outer * rows.inner)) {
    const int64_t within = peel(outer, rows.inner);
    const int64_t start = outer * rows.length * rows.inner + within;
    float largest = -INFINITY;
    for (const int64_t position : Team::share(rows.length)) {
      largest = larger(largest, load(input, start + position * rows.inner));
    }
    largest = Team::reduce(largest, [](float a, float b) { return larger(a, b); });
    float sum = 0;
    for (const int64_t position : Team::share(rows.length)) {
      sum += expf(load(input, start + position * rows.inner) - largest);
    }
    sum = Team::sum(sum);
    for (const int64_t position : Team::share(rows.length)) {
      const float shifted = load(input, start + position * rows.inner) - largest;
      store(logarithm ? shifted - logf(sum) : expf(shifted) / sum, output,
            start + position * rows.inner);
    }
  }
}

class SoftmaxCuda final : public Kernel {
 public:
  explicit SoftmaxCuda(const Node& node) : node_(node), logarithm_(node.op == "LogSoftmax") {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, rows = softmax_rows(node_, shapes.input(0).shape())](KernelContext& context) {
      run(rows, context);
    }};
  }

 private:
  void run(const AxisSplit& rows, KernelContext& context) const {
    with_team(rows.outer * rows.inner, rows.length, [&]<typename Team>(Team /*team*/) {
      launch(Team::grid_for(rows.outer * rows.inner), stream_of(context), softmax<Team>,
             floats_in(context.input(0)), rows, logarithm_, floats_out(context.output(0)));
    });
  }

  const Node& node_;
  bool logarithm_;
};

struct LayerJob {
  /// Its operands are the result, the scale and the bias.
  Indexer<3> indexer;
  int64_t length;
  /// Of a row of the result. It differs from `length` only where that is 1.
  int64_t width;
  float epsilon;
  FloatsIn input;
  FloatsIn scale;
  FloatsIn bias;
  /// The result, the means and the inverse deviations. The last two may be null.
  std::array<FloatsOut, 3> outputs;
};

template <typename Team>
__global__ void normalize_layer(const __grid_constant__ LayerJob job) {
  for (const int64_t row : Team::rows(job.indexer.count / job.width)) {
    const FloatsIn values = job.input + row * job.length;
    float sum = 0;
    for (const int64_t position : Team::share(job.length)) {
      sum += load(values, position);
    }
    const float mean = Team::sum(sum) / static_cast<float>(job.length);
    float squares = 0;
    for (const int64_t position : Team::share(job.length)) {
      const float centred = load(values, position) - mean;
      squares += centred * centred;
    }
    const float inverse =
        1 / sqrtf(Team::sum(squares) / static_cast<float>(job.length) + job.epsilon);
    for (const int64_t position : Team::share(job.width)) {
      const auto at = job.indexer(row * job.width + position);
      const float value = load(values, job.length == 1 ? 0 : position);
      store((value - mean) * inverse * load(job.scale, at[1]) +
                (job.bias ? load(job.bias, at[2]) : 0),
            job.outputs[0], at[0]);
    }
    for (size_t output = 1; output < job.outputs.size() && Team::leads(); ++output) {
      if (job.outputs[output]) {
        store(output == 1 ? mean : inverse, job.outputs[output], row);
      }
    }
  }
}

class LayerNormalizationCuda final : public Kernel {
 public:
  explicit LayerNormalizationCuda(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t length = attributes_.row_length(shapes.input(0).shape());
    const Shape& result = shapes.output(0).shape();
    return {[this, length, width = attributes_.row_length(result),
             indexer = Indexer<3>(layer_walk(shapes.inputs(), result))](KernelContext& context) {
      run(indexer, length, width, context);
    }};
  }

 private:
  void run(const Indexer<3>& indexer, int64_t length, int64_t width, KernelContext& context) const {
    LayerJob job{indexer,
                 length,
                 width,
                 attributes_.epsilon,
                 floats_in(context.input(0)),
                 floats_in(context.input(1)),
                 floats_in(context.inputs().find(2)),
                 {}};
    for (size_t output = 0; output < context.output_count(); ++output) {
      job.outputs[output] = floats_out(context.output(output));
    }
    with_team(indexer.count / width, width, [&]<typename Team>(Team /*team*/) {
      launch(Team::grid_for(indexer.count / width), stream_of(context), normalize_layer<Team>, job);
    });
  }

  LayerNormalizationAttributes attributes_;
};

/// `inputs` are the node's: the data, scale, bias, mean and variance.
__global__ void normalize_batch(const __grid_constant__ Indexer<2> indexer,
                                std::array<FloatsIn, 5> inputs, float epsilon, FloatsOut output) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto [at, channel] = indexer(index);
    const float factor = load(inputs[1], channel) / sqrtf(load(inputs[4], channel) + epsilon);
    store((load(inputs[0], at) - load(inputs[3], channel)) * factor + load(inputs[2], channel),
          output, at);
  }
}

class BatchNormalizationCuda final : public Kernel {
 public:
  explicit BatchNormalizationCuda(const Node& node) : epsilon_(inference_epsilon(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, indexer = Indexer<2>(channel_walk(shapes.input(0)))](KernelContext& context) {
      std::array<FloatsIn, 5> inputs{};
      for (size_t index = 0; index < inputs.size(); ++index) {
        inputs[index] = floats_in(context.input(index));
      }
      launch_over(indexer.count, stream_of(context), normalize_batch, indexer, inputs, epsilon_,
                  floats_out(context.output(0)));
    }};
  }

 private:
  float epsilon_;
};

template <typename KernelType>
EngineBuilder normalizing(std::string op) {
  return engine_of<KernelType>(std::move(op)).types(Float32Type::values).mixes_floats().in_place();
}

TARE_CUDA_ENGINE = normalizing<SoftmaxCuda>("Softmax");
TARE_CUDA_ENGINE = normalizing<SoftmaxCuda>("LogSoftmax");
TARE_CUDA_ENGINE = normalizing<LayerNormalizationCuda>("LayerNormalization");
TARE_CUDA_ENGINE = normalizing<BatchNormalizationCuda>("BatchNormalization")
                       .layouts(Reads::any, Writes::like_input);

}  // namespace
}  // namespace tare::internal::cuda
