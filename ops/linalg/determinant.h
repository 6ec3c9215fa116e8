// Det, for both devices. Each matrix is one job, which eliminates in float64 on a copy.
#pragma once

#include <cmath>

#include "core/op/kernel.h"

namespace tare::internal {

template <typename T>
struct FindDeterminant {
  const T* input;
  int64_t side;
  double* copies;
  T* output;

  constexpr void operator()(int64_t index) const {
    double* matrix = copies + index * side * side;
    for (int64_t element = 0; element < side * side; ++element) {
      matrix[element] = input[index * side * side + element];
    }
    double product = 1;
    for (int64_t step = 0; step < side; ++step) {
      double* pivots = matrix + step * side;
      product *= bring_up_largest(matrix, step) ? -pivots[step] : pivots[step];
      for (int64_t row = step + 1; row < side && pivots[step] != 0; ++row) {
        const double factor = matrix[row * side + step] / pivots[step];
        for (int64_t column = step + 1; column < side; ++column) {
          matrix[row * side + column] -= factor * pivots[column];
        }
      }
    }
    output[index] = static_cast<T>(product);
  }

  /// Whether that took an exchange of rows.
  constexpr bool bring_up_largest(double* matrix, int64_t step) const {
    int64_t best = step;
    for (int64_t row = step + 1; row < side; ++row) {
      best =
          std::abs(matrix[row * side + step]) > std::abs(matrix[best * side + step]) ? row : best;
    }
    for (int64_t column = step; column < side; ++column) {
      const double upper = matrix[step * side + column];
      matrix[step * side + column] = matrix[best * side + column];
      matrix[best * side + column] = upper;
    }
    return best != step;
  }
};

template <typename On>
class DeterminantKernel final : public SimpleKernel {
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<double>(shapes.input(0).element_count());
  }

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const int64_t side = input.shape()[input.shape().rank() - 1];
    auto* copies = context.scratch<double>(input.element_count());
    FloatTypes::visit(input.type(), [&]<typename T>() {
      On(context).for_each(
          output.element_count(), 1 + side * side * side,
          FindDeterminant<T>{elements<T>(input), side, copies, elements<T>(output)});
    });
  }
};

}  // namespace tare::internal
