// Works out, in each run, what a tuned integer kernel applies to each column of its sums.
#pragma once

#include "core/op/engine.h"
#include "ops/quantized/integer_gemm.h"
#include "ops/quantized/integer_product.h"

namespace tare::internal {

/// The kernels multiply unsigned activations by signed weights, with no zero point taken off. So
/// the zero point of each side, times the sum of the other, comes off afterwards.
class ColumnTerms {
 public:
  /// Elements that a list has after its last column, for a vector to read.
  static constexpr int64_t slack = 16;

  static uint64_t scratch_bytes(int64_t columns) { return 4 * scratch_for<float>(columns + slack); }
  ColumnTerms(KernelContext& context, Bounds bounds, int64_t columns);

  const Quantization& quantization() const { return quantization_; }

  /// Sets the columns [first, first + count), for that row of the activations. `sums` has the sums
  /// of their weights, each of `depth` bytes that were made signed. A `depth` of 0 says that the
  /// weights have lost their zero points already.
  void set(int64_t row, int64_t first, int64_t count, const int32_t* sums, int64_t depth);

  /// With the context's output and epilogue.
  Finish finish() const;

 private:
  const KernelContext& context_;
  Quantization quantization_;
  int64_t columns_;
  int32_t* offsets_;
  int32_t* row_factors_;
  float* multipliers_;
  float* addends_;
  bool has_row_factors_ = false;
};

/// The first input as the left factor. `channels` of each pixel are in a group.
ByteWindows windows_over(const KernelContext& context, const Window& window, int64_t pixel_stride,
                         int64_t channels, int32_t zero);

/// Describes a tuned engine. Its epilogue is for a result of floats.
EngineBuilder tuned_integer_engine(std::string op, decltype(Engine::create) create);

}  // namespace tare::internal
