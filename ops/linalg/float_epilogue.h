// An Epilogue as the CPU's float32 products and convolutions read it.
#pragma once

#include "core/op/kernel.h"

namespace tare::internal {

struct FloatEpilogue {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;

  static FloatEpilogue of(const Epilogue& epilogue) {
    return {elements_or_null<float>(epilogue.bias), elements_or_null<float>(epilogue.residual),
            epilogue.activation};
  }
};

}  // namespace tare::internal
