// An Epilogue as the CPU's float32 products and convolutions read it.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

struct FloatEpilogue {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;
  /// The chain, and the output from whose start it counts.
  decltype(Epilogue::chain) chain = nullptr;
  const float* output = nullptr;

  static FloatEpilogue of(const KernelContext& context) {
    const Epilogue& epilogue = context.epilogue();
    return {elements_or_null<float>(epilogue.bias), elements_or_null<float>(epilogue.residual),
            epilogue.activation, epilogue.chain, elements<float>(context.output(0))};
  }

  /// Applies the chain to rows of the output that are otherwise finished. It must not be called
  /// while denormals are flushed, or its bits would differ from those of its steps.
  void apply_chain(const float* first, int64_t columns, int64_t rows = 1,
                   int64_t stride = 0) const {
    if (chain == nullptr) {
      return;
    }
    if (stride == columns) {
      columns *= std::exchange(rows, 1);
    }
    for (int64_t row = 0, begin = first - output; row < rows; ++row, begin += stride) {
      (*chain)(begin, begin + columns);
    }
  }
};

}  // namespace tare::internal
