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

template <bool adds>
HWY_INLINE void finish_bytes(const Finish& finish, OutputBlock block, const auto& sums) {
  // Copies, since a store of bytes could change anything else.
  const ByteWriter write(*finish.rounding);
  const float* const multipliers = finish.multipliers + block.column;
  const float* const addends = adds ? finish.addends + block.column : multipliers;
  const int64_t stride = finish.stride;
  uint8_t* const corner = static_cast<uint8_t*>(finish.output) + block.row * stride + block.column;
  for_each_stretch(block.columns, [&]<size_t vectors>(int64_t column, int64_t count) HWY_ATTR {
    for (int64_t row = 0; row < block.rows; ++row) {
      Vectors<vectors> steps;
#pragma GCC unroll 4
      for (size_t index = 0; index < vectors; ++index) {
        const int64_t at = column + static_cast<int64_t>(index) * lanes;
        const Vector real = hn::Mul(hn::ConvertTo(tag, sums(row, at)), load(multipliers + at));
        steps[index] = adds ? hn::Add(real, load(addends + at)) : real;
      }
      write(steps, corner + row * stride + column, count);
    }
  });
}

/// For an output of floats or of int32.
HWY_INLINE void finish_words(const Finish& given, OutputBlock block, const auto& sums) {
  const Finish finish = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    const int64_t start = (block.row + row) * finish.stride + block.column;
    for_each_part(block.columns, [&](int64_t at, int64_t count) HWY_ATTR {
      Vector result = hn::BitCast(tag, sums(row, at));
      if (finish.multipliers != nullptr) {
        result = hn::Mul(hn::ConvertTo(tag, sums(row, at)),
                         load(finish.multipliers + block.column + at));
        if (finish.addends != nullptr) {
          result = hn::Add(result, load(finish.addends + block.column + at));
        }
        if (finish.residual != nullptr) {
          result = hn::Add(result, load(finish.residual + start + at, count));
        }
        result = activate(result, finish.activation);
      }
      store(result, static_cast<float*>(finish.output) + start + at, count);
    });
  }
}

/// `sums(row, column)` gives a vector of them, counting from the block's corner.
template <typename Sums>
HWY_NOINLINE void finish_block(const Finish& finish, const OutputBlock& block, Sums sums) {
  if (!finish.rounding) {
    finish_words(finish, block, sums);
  } else if (finish.addends != nullptr) {
    finish_bytes<true>(finish, block, sums);
  } else {
    finish_bytes<false>(finish, block, sums);
  }
}

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
