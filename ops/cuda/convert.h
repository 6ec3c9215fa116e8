// `convert` for kernels, which have instructions for the 16-bit floats.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/tensor/element_types.h"

namespace tare::internal::cuda {

/// It gives the host's bits, except that a NaN may lose its sign and payload.
template <typename To, typename From>
__device__ To convert_on_device(From value) {
  if constexpr (std::is_same_v<To, From> || (!HalfFloat<From> && !HalfFloat<To>)) {
    return convert<To>(value);
  } else if constexpr (std::is_same_v<From, Float16>) {
    return convert_on_device<To>(__half2float(__half(__half_raw{value.bits})));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert_on_device<To>(__bfloat162float(__nv_bfloat16(__nv_bfloat16_raw{value.bits})));
  } else {
    To result;
    if constexpr (std::is_same_v<To, Float16>) {
      result.bits = static_cast<__half_raw>(__float2half_rn(static_cast<float>(value))).x;
    } else {
      result.bits =
          static_cast<__nv_bfloat16_raw>(__float2bfloat16_rn(static_cast<float>(value))).x;
    }
    return result;
  }
}

}  // namespace tare::internal::cuda
