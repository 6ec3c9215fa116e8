// tare.KeyMask, for both devices: any of ONNX Runtime's integer masks, as terms for the scores.
#pragma once

#include "core/op/kernel.h"
#include "ops/optimised/integer_input.h"

namespace tare::internal {

/// The form of a mask follows from its shape.
struct KeyMaskSizes {
  enum class Form : uint8_t { flags, ends, ends_and_starts };

  Form form = Form::flags;
  /// Of the result, which is [batch, 1, rows, columns]. Each may be 1, to be broadcast.
  int64_t batch = 0;
  int64_t rows = 1;
  int64_t columns = 0;

  explicit KeyMaskSizes(Inputs inputs);
};

struct MakeMaskTerm {
  KeyMaskSizes sizes;
  IntegerInput mask;
  float filler;
  float* terms;

  constexpr void operator()(int64_t index) const { terms[index] = keeps(index) ? 0 : filler; }

  constexpr bool keeps(int64_t index) const {
    if (sizes.form == KeyMaskSizes::Form::flags) {
      return mask[index] > 0;
    }
    const int64_t item = index / sizes.columns;
    const int64_t key = index % sizes.columns;
    return key < mask[item] &&
           (sizes.form == KeyMaskSizes::Form::ends || key >= mask[sizes.batch + item]);
  }
};

template <typename On>
class KeyMaskKernel final : public Kernel {
 public:
  explicit KeyMaskKernel(const Node& node) : filler_(node.attribute("filler", 0.0F)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[this, sizes = KeyMaskSizes(shapes.inputs())](KernelContext& context) {
      Tensor& terms = context.output(0);
      On(context).for_each(
          terms.element_count(), 1,
          MakeMaskTerm{sizes, IntegerInput(context.input(0)), filler_, elements<float>(terms)});
    }};
  }

 private:
  float filler_;
};

}  // namespace tare::internal
