// Turns a block of integer sums into output, for each of Highway's targets.
#if defined(TARE_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_FINISH_INL_H
#undef TARE_FINISH_INL_H
#else
#define TARE_FINISH_INL_H
#endif

#include "ops/quantized/bytes-inl.h"
#include "ops/quantized/integer_gemm.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

/// Takes out what the weights' zero points have added to the sums.
HWY_INLINE void add_row_terms(int32_t* sums, int64_t stride, const int32_t* row_sums,
                              const int32_t* factors, const OutputBlock& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; column += lanes) {
      int32_t* at = sums + row * stride + column;
      const Whole term = hn::Mul(splat_whole(row_sums[row]), load_whole(factors + column));
      hn::StoreU(hn::Add(load_whole(at), term), whole_tag, at);
    }
  }
}

/// Calls `write(real, index, count)` for each vector of the block, with its place in the output.
template <bool adds>
HWY_INLINE void scale_block(const Finish& finish, OutputBlock block, const auto& sums,
                            const auto& write) {
  // Copies, since a store of bytes could change anything else.
  const float* const multipliers = finish.multipliers + block.column;
  const float* const addends = adds ? finish.addends + block.column : nullptr;
  const int64_t stride = finish.stride;
  for_each_part(block.columns, [&](int64_t column, int64_t count) HWY_ATTR {
    const Vector multiplier = load(multipliers + column);
    const Vector addend = adds ? load(addends + column) : multiplier;
    int64_t index = block.row * stride + block.column + column;
    for (int64_t row = 0; row < block.rows; ++row, index += stride) {
      const Vector real = hn::Mul(hn::ConvertTo(tag, sums(row, column)), multiplier);
      write(adds ? hn::Add(real, addend) : real, index, count);
    }
  });
}

/// `sums(row, column)` gives a vector of them, counting from the block's corner.
template <typename Sums>
HWY_NOINLINE void finish_block(const Finish& finish, OutputBlock block, Sums sums) {
  const auto scale = [&](const auto& write) HWY_ATTR {
    finish.addends != nullptr ? scale_block<true>(finish, block, sums, write)
                              : scale_block<false>(finish, block, sums, write);
  };
  auto* const words = static_cast<float*>(finish.output);
  if (finish.rounding) {
    scale([write = ByteWriter(*finish.rounding), bytes = static_cast<uint8_t*>(finish.output)](
              Vector steps, int64_t index, int64_t count)
              HWY_ATTR { write(steps, bytes + index, count); });
  } else if (finish.multipliers != nullptr) {
    scale([words, residual = finish.residual, activation = finish.activation](
              Vector real, int64_t index, int64_t count) HWY_ATTR {
      real = residual != nullptr ? hn::Add(real, load(residual + index, count)) : real;
      store(activate(real, activation), words + index, count);
    });
  } else {
    for (int64_t row = 0; row < block.rows; ++row) {
      float* const line = words + (block.row + row) * finish.stride + block.column;
      for_each_part(block.columns, [&](int64_t column, int64_t count) HWY_ATTR {
        store(hn::BitCast(tag, sums(row, column)), line + column, count);
      });
    }
  }
}

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
