// BitCast, for both devices. It is no view, since a view may be rounded to 16 bits.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

template <typename T>
struct CopyBits {
  const T* input;
  T* output;
  /// Kernels count on a boolean being 0 or 1.
  bool makes_booleans;

  constexpr void operator()(int64_t index) const {
    output[index] = makes_booleans && input[index] != 0 ? T{1} : input[index];
  }
};

template <typename On>
class BitCastKernel final : public SimpleKernel {
  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    visit_by_size(output.type(), [&]<typename T>() {
      On(context).for_each(output.element_count(), 1,
                           CopyBits<T>{elements<T>(context.input(0)), elements<T>(output),
                                       output.type() == DataType::boolean});
    });
  }
};

}  // namespace tare::internal
