// The windows and MelWeightMatrix, for both devices: tables that follow from a few scalars.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/op/kernel.h"
#include "ops/signal/unit_circle.h"

namespace tare::internal {

using TableTypes = NumberTypes::With<Float16, BFloat16>;

/// A constant, less a cosine of one period, plus one of two.
class CosineWindow {
 public:
  CosineWindow(const Node& node, Inputs inputs);

  Shape shape() const { return {size_}; }

  constexpr double operator()(int64_t position) const {
    if (period_ == 0) {
      return 1;
    }
    const double cosine = on_unit_circle(position, period_).real;
    return weights_[0] + weights_[2] * (2 * cosine * cosine - 1) - weights_[1] * cosine;
  }

 private:
  int64_t size_;
  int64_t period_;
  std::array<double, 3> weights_;
};

/// A triangle for each band, whose corners lie on whole bins, as ONNX's reference has them.
class MelWeights {
 public:
  MelWeights(const Node& node, Inputs inputs);

  Shape shape() const { return {length_ / 2 + 1, bands_}; }

  constexpr double operator()(int64_t index) const {
    const int64_t row = index / bands_;
    const auto bin = static_cast<double>(row);
    const int64_t band = index % bands_;
    const double peak = corner(band + 1);
    if (bin == peak) {
      return 1;
    }
    const double foot = corner(bin < peak ? band : band + 2);
    return foot == peak ? 0 : std::max((bin - foot) / (peak - foot), 0.0);
  }

 private:
  constexpr double corner(int64_t number) const {
    const double mel = lowest_mel_ + static_cast<double>(number) * mel_step_;
    const double hertz = number == 0 ? lowest_hertz_ : 700 * (std::pow(10.0, mel / 2595) - 1);
    return std::floor(static_cast<double>(length_ + 1) * hertz / sample_rate_);
  }

  int64_t bands_;
  int64_t length_;
  double sample_rate_;
  double lowest_hertz_;
  double lowest_mel_ = 0;
  double mel_step_ = 0;
};

template <typename Table, typename T>
struct WriteEntry {
  Table table;
  T* output;

  constexpr void operator()(int64_t index) const { output[index] = convert<T>(table(index)); }
};

template <typename On, typename Table>
class TableKernel final : public Kernel {
 public:
  explicit TableKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[table = Table(node_, shapes.inputs())](KernelContext& context) {
      Tensor& output = context.output(0);
      TableTypes::visit(output.type(), [&]<typename T>() {
        On(context).for_each(output.element_count(), 32,
                             WriteEntry<Table, T>{table, elements<T>(output)});
      });
    }};
  }

 private:
  const Node& node_;
};

}  // namespace tare::internal
