// BatchNormalization and LayerNormalization on the CPU, as they are at inference.
#include <cmath>

#include "core/op/engine.h"
#include "ops/cpu/vector_math.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

class BatchNormalizationCpu final : public Kernel {
 public:
  explicit BatchNormalizationCpu(const Node& node) : epsilon_(inference_epsilon(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const auto run = [this, walk = channel_walk(shapes.input(0))](KernelContext& context) {
      FloatTypes::visit(context.input(0).type(),
                        [&]<typename T>() { normalize<T>(walk, context); });
    };
    return {run, scratch_for<double>(shapes.input(1).element_count())};
  }

 private:
  template <typename T>
  void normalize(const StridedWalk<2>& walk, KernelContext& context) const {
    const Tensor& input = context.input(0);
    const int64_t channels = context.input(1).element_count();
    T* factors = context.scratch<T>(channels);
    for (int64_t channel = 0; channel < channels; ++channel) {
      factors[channel] = elements<T>(context.input(1))[channel] /
                         std::sqrt(elements<T>(context.input(4))[channel] + epsilon_);
    }
    const T* bias = elements<T>(context.input(2));
    const T* mean = elements<T>(context.input(3));
    const T* in = elements<T>(input);
    T* out = elements<T>(context.output(0));
    context.threads().for_ranges(input.element_count(), 1, [&](int64_t begin, int64_t end) {
      walk.for_each_element(begin, end, [&](const StridedWalk<2>::Offsets& at) {
        out[at[0]] = (in[at[0]] - mean[at[1]]) * factors[at[1]] + bias[at[1]];
      });
    });
  }

  float epsilon_;
};

template <bool simd>
class LayerNormalizationCpu final : public Kernel {
 public:
  explicit LayerNormalizationCpu(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& shape = shapes.input(0).shape();
    const int axis = resolve_axis(attributes_.axis, shape.rank());
    const Shape& result = shapes.output(0).shape();
    const Rows rows{count_between(shape, 0, axis), attributes_.row_length(shape),
                    attributes_.row_length(result)};
    const auto is_one_row = [&](const Tensor* tensor) {
      const int rank = tensor != nullptr ? tensor->shape().rank() : 0;
      return tensor == nullptr ||
             (tensor->element_count() == rows.length &&
              count_between(tensor->shape(), std::max(rank - (shape.rank() - axis), 0), rank) ==
                  rows.length);
    };
    if (simd && is_one_row(&shapes.input(1)) && is_one_row(shapes.inputs().find(2))) {
      return {[this, rows](KernelContext& context) {
        rows.for_each(context, [&](int64_t row) {
          return normalize_with_simd(context, row * rows.length, rows.length);
        });
      }};
    }
    return {[this, rows, walk = layer_walk(shapes.inputs(), result)](KernelContext& context) {
      rows.for_each(context,
                    [&](int64_t row) { return normalize_plainly(context, walk, rows, row); });
    }};
  }

 private:
  struct Rows {
    int64_t count;
    int64_t length;
    /// Of a row of the result. It differs from `length` only where that is 1.
    int64_t width;

    /// `normalize` takes the index of a row.
    void for_each(const KernelContext& context,
                  FunctionRef<RowStatistics(int64_t)> normalize) const {
      context.threads().for_ranges(count, 2 * length, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const RowStatistics statistics = normalize(row);
          store_statistic(context, 1, row, statistics.mean);
          store_statistic(context, 2, row, statistics.inverse_deviation);
        }
      });
    }
  };

  static void store_statistic(const KernelContext& context, size_t output, int64_t row,
                              float value) {
    if (context.has_output(output)) {
      elements<float>(context.output(output))[row] = value;
    }
  }

  RowStatistics normalize_with_simd(const KernelContext& context, int64_t first,
                                    int64_t length) const {
    return normalize_row(elements<float>(context.input(0)) + first, length,
                         elements<float>(context.input(1)),
                         elements_or_null<float>(context.inputs().find(2)), attributes_.epsilon,
                         elements<float>(context.output(0)) + first);
  }

  RowStatistics normalize_plainly(const KernelContext& context, const StridedWalk<3>& walk,
                                  const Rows& rows, int64_t row) const {
    const int64_t length = rows.length;
    const int64_t first = row * length;
    const Tensor* bias = context.inputs().find(2);
    double mean = 0;
    double inverse = 0;
    FloatTypes::visit(context.input(0).type(), [&]<typename T>() {
      const T* in = elements<T>(context.input(0));
      for (const T x : std::span(in + first, length)) {
        mean += x;
      }
      mean /= static_cast<double>(length);
      double squares = 0;
      for (const T x : std::span(in + first, length)) {
        squares += (x - mean) * (x - mean);
      }
      inverse = 1 / std::sqrt(squares / static_cast<double>(length) + attributes_.epsilon);
      walk.for_each_element(
          row * rows.width, (row + 1) * rows.width, [&](const StridedWalk<3>::Offsets& at) {
            const T x = in[length == 1 ? row : at[0]];
            elements<T>(context.output(0))[at[0]] =
                static_cast<T>((x - mean) * inverse * elements<T>(context.input(1))[at[1]] +
                               (bias != nullptr ? elements<T>(*bias)[at[2]] : 0));
          });
    });
    return {static_cast<float>(mean), static_cast<float>(inverse)};
  }

  LayerNormalizationAttributes attributes_;
};

TARE_KERNEL(BatchNormalization, cpu, BatchNormalizationCpu)
    .types(FloatTypes::values)
    .layouts(Reads::any, Writes::like_input)
    .in_place();
TARE_KERNEL(LayerNormalization, cpu, LayerNormalizationCpu<false>)
    .types(FloatTypes::values)
    .in_place();
TARE_KERNEL(LayerNormalization, cpu, LayerNormalizationCpu<true>)
    .named("simd", 10)
    .types(Float32Type::values)
    .in_place();

}  // namespace
}  // namespace tare::internal
