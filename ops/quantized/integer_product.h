// What tare.IntegerConv and tare.IntegerMatMul compute, element by element, on every device.
//
// The sum of (x - x_zero) (w - w_zero) is exact, and an int32 bias is added to it. With no scales
// that is the result. Otherwise it is multiplied by both, and a float bias is added. With a y_scale
// the result is then rounded to 8 bits.
#pragma once

#include "core/graph/integer_inputs.h"
#include "ops/conv/window.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/bytes.h"

namespace tare::internal {

/// The zero points, scales and bias of one run. Those of x may differ by row, and those of w and
/// the bias by column, which in a convolution is the filter.
class Quantization {
 public:
  Quantization(const KernelContext& context, Bounds bounds);

  /// Whether the rows of x are quantized differently.
  static bool varies_by_row(Inputs inputs);

  constexpr int32_t x_zero(int64_t row) const { return x_zeros_.at(row); }
  constexpr int32_t w_zero(int64_t column) const { return w_zeros_.at(column); }
  constexpr int32_t offset(int64_t column) const {
    return offsets_.values != nullptr ? offsets_.at(column) : 0;
  }
  constexpr bool has_scales() const { return x_scales_.values != nullptr; }
  constexpr bool has_addends() const { return addends_.values != nullptr; }

  // These two are in steps of the result's scale, if it has one.
  constexpr float multiplier(int64_t row, int64_t column) const {
    return in_steps(x_scales_.at(row) * w_scales_.at(column));
  }
  constexpr float addend(int64_t column) const { return in_steps(addends_.at(column)); }

  constexpr bool rounds() const { return y_scale_ != nullptr; }
  constexpr Rounding rounding() const {
    return Rounding::to(y_zero_.shift, *y_scale_, y_zero_[0], bounds_);
  }

  /// Finishes a sum into that element of the output. It is unsigned so that it may wrap around.
  constexpr void store(uint32_t sum, int64_t row, int64_t column, int64_t index) const {
    const auto whole = static_cast<int32_t>(sum + offset(column));
    if (!has_scales()) {
      static_cast<int32_t*>(output_)[index] = whole;
      return;
    }
    float real = static_cast<float>(whole) * multiplier(row, column);
    real = has_addends() ? real + addend(column) : real;
    if (rounds()) {
      static_cast<uint8_t*>(output_)[index] = rounding()(real);
    } else {
      static_cast<float*>(output_)[index] = real;
    }
  }

 private:
  /// One value, or one for each row or column.
  template <typename Value, typename Values = const Value*>
  struct Line {
    Values values{};
    int64_t step = 0;

    constexpr Value at(int64_t index) const { return values[index * step]; }
  };

  constexpr float in_steps(float real) const { return rounds() ? real / *y_scale_ : real; }

  Line<int32_t, Bytes> x_zeros_;
  Line<int32_t, Bytes> w_zeros_;
  Line<int32_t> offsets_;
  Line<float> x_scales_;
  Line<float> w_scales_;
  Line<float> addends_;
  const float* y_scale_;
  Bytes y_zero_;
  Bounds bounds_;
  void* output_;
};

/// Either operator as a batch of matrix products, with its operands in row-major order.
struct ProductSizes {
  int64_t count = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

/// `left` and `right` give an element of a product's factors, less its zero point.
struct MatMulFactors {
  ProductSizes sizes;
  Bytes x;
  Bytes w;
  Quantization quantization;
  /// Where the first matrices lie, in whole matrices, and how far apart the others are.
  StridedWalk<3>::Offsets first;
  StridedWalk<3>::Offsets steps;

  constexpr int32_t left(int64_t matrix, int64_t row, int64_t step) const {
    return x[(place(1, matrix) * sizes.rows + row) * sizes.depth + step] - quantization.x_zero(row);
  }
  constexpr int32_t right(int64_t matrix, int64_t step, int64_t column) const {
    return w[(place(2, matrix) * sizes.depth + step) * sizes.columns + column] -
           quantization.w_zero(column);
  }
  constexpr void store(int64_t matrix, int64_t row, int64_t column, uint32_t sum) const {
    quantization.store(sum, row, column,
                       (place(0, matrix) * sizes.rows + row) * sizes.columns + column);
  }
  constexpr int64_t place(size_t operand, int64_t matrix) const {
    return first[operand] + matrix * steps[operand];
  }
};

/// There is a product for each group of each image: its filters by its windows.
struct ConvFactors {
  ProductSizes sizes;
  Bytes x;
  Bytes w;
  Quantization quantization;
  Window window;
  int64_t groups;

  constexpr int32_t left(int64_t matrix, int64_t row, int64_t step) const {
    return w[filter(matrix, row) * sizes.depth + step] - quantization.w_zero(filter(matrix, row));
  }
  constexpr int32_t right(int64_t matrix, int64_t step, int64_t pixel) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (const WindowAxis* axis : {&window.width, &window.height, &window.depth}) {
      const int64_t position = axis->position(pixel % axis->output, step % axis->kernel);
      if (position < 0 || position >= axis->input) {
        return 0;
      }
      source += position * stride;
      stride *= axis->input;
      pixel /= axis->output;
      step /= axis->kernel;
    }
    const int64_t channel = matrix * (sizes.depth / window.tap_count()) + step;
    return x[channel * stride + source] - quantization.x_zero(0);
  }
  constexpr void store(int64_t matrix, int64_t row, int64_t pixel, uint32_t sum) const {
    quantization.store(sum, 0, filter(matrix, row),
                       (matrix * sizes.rows + row) * sizes.columns + pixel);
  }
  constexpr int64_t filter(int64_t matrix, int64_t row) const {
    return matrix % groups * sizes.rows + row;
  }
};

/// `Multiply` is called with a context and the factors, and stores every sum.
template <typename Multiply>
class IntegerMatMulKernel final : public Kernel {
 public:
  explicit IntegerMatMulKernel(const Node& node) : bounds_(Bounds::of(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    return {[this, sizes, walk = sizes.batch_walk()](KernelContext& context) {
      const Quantization quantization(context, bounds_);
      walk.for_each_run(0, walk.element_count(), [&](const auto& first, int64_t count) {
        Multiply()(context, MatMulFactors{{count, sizes.rows, sizes.depth, sizes.columns},
                                          Bytes::of(&context.input(0)),
                                          Bytes::of(&context.input(1)),
                                          quantization,
                                          first,
                                          walk.axis(0).strides});
      });
    }};
  }

 private:
  Bounds bounds_;
};

template <typename Multiply>
class IntegerConvKernel final : public Kernel {
 public:
  explicit IntegerConvKernel(const Node& node)
      : attributes_(node),
        groups_(node.attribute<int64_t>("group", 1)),
        bounds_(Bounds::of(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(1).shape();
    const Window window = attributes_.over(shapes.input(0).shape(), weights);
    const ProductSizes sizes{shapes.input(0).shape()[0] * groups_, weights[0] / groups_,
                             weights[1] * window.tap_count(), window.output_size()};
    return {[this, sizes, window](KernelContext& context) {
      Multiply()(context,
                 ConvFactors{sizes, Bytes::of(&context.input(0)), Bytes::of(&context.input(1)),
                             Quantization(context, bounds_), window, groups_});
    }};
  }

 private:
  WindowAttributes attributes_;
  int64_t groups_;
  Bounds bounds_;
};

}  // namespace tare::internal
