#include "ops/small_weights/small_kernels.h"

#include "core/graph/small_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/small_weights/small_kernels.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

using small_weights::block_unit;
using WordTag = hn::RebindToUnsigned<Tag>;
using Words = hn::Vec<WordTag>;

constexpr int panel_vectors = 4;
constexpr int64_t panel_columns = panel_vectors * lanes;
/// Their sums take half of the registers.
constexpr int few_rows = HWY_ARCH_ARM_A64 || lanes == 16 ? 4 : 2;
/// The processor's own prefetcher stops at the end of each page.
constexpr int64_t prefetch_bytes = 2048;
constexpr int64_t line_bytes = 64;

template <typename T>
HWY_INLINE Vector widened(const void* values, int64_t index) {
  const auto narrow = hn::LoadU(hn::Rebind<T, Tag>(), static_cast<const T*>(values) + index);
  if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), narrow));
  } else if constexpr (std::is_same_v<T, hwy::float16_t> && !HWY_ARCH_ARM_A64 && lanes < 8) {
    // With no instruction for it, Highway takes infinity and NaN for large numbers.
    const Vector wide = hn::PromoteTo(tag, narrow);
    const Mask is_special = hn::Ge(hn::Abs(wide), splat(0x1p16F));
    return hn::Or(wide,
                  hn::IfThenElseZero(is_special, splat(std::numeric_limits<float>::infinity())));
  } else {
    return hn::PromoteTo(tag, narrow);
  }
}

HWY_INLINE Vector widened(const Numbers& numbers, int64_t index) {
  if (numbers.type == DataType::float32) {
    return load(static_cast<const float*>(numbers.data) + index);
  }
  if (numbers.type == DataType::uint8) {
    return widened<uint8_t>(numbers.data, index);
  }
  if (numbers.type == DataType::float16) {
    return widened<hwy::float16_t>(numbers.data, index);
  }
  return numbers.type == DataType::int8 ? widened<int8_t>(numbers.data, index)
                                        : widened<hwy::bfloat16_t>(numbers.data, index);
}

HWY_INLINE Vector zeros_at(const SmallPanel& panel, int64_t index) {
  const Vector common = splat(panel.common_zero);
  return panel.zeros.data != nullptr ? hn::Add(widened(panel.zeros, index), common) : common;
}

template <typename Half>
void unpack_halves(const SmallPanel& panel, int64_t begin, int64_t end, int64_t first,
                   int64_t width, float* destination) {
  const void* weights = panel.weights.data;
  for (int64_t row = begin; row < end; ++row, destination += width) {
    for (int64_t column = 0; column < width; column += lanes) {
      store(widened<Half>(weights, row * panel_columns + first + column), destination + column);
    }
  }
}

template <int bits>
void unpack_integers(const SmallPanel& panel, int64_t begin, int64_t end, int64_t first,
                     int64_t width, float* destination) {
  constexpr int rows_in_word = 32 / bits;
  const Words mask = hn::Set(WordTag(), (1U << bits) - 1);
  for (int64_t row = begin; row < end; row += block_unit, destination += block_unit * width) {
    const int64_t parameters = row / panel.format.block * panel_columns + first;
    const uint32_t* source = static_cast<const uint32_t*>(panel.weights.data) +
                             row / rows_in_word * panel_columns + first;
    for (int64_t column = 0; column < width; column += lanes) {
      const Vector scale = widened(panel.scales, parameters + column);
      const Vector zero = zeros_at(panel, parameters + column);
      float* next = destination + column;
      for (int64_t word = 0; word < block_unit / rows_in_word; ++word) {
        Words words = hn::LoadU(WordTag(), source + word * panel_columns + column);
#pragma GCC unroll 16
        for (int place = 0; place < rows_in_word; ++place, next += width) {
          const auto steps = hn::BitCast(hn::RebindToSigned<Tag>(), hn::And(words, mask));
          store(hn::Mul(hn::Sub(hn::ConvertTo(tag, steps), zero), scale), next);
          words = hn::ShiftRight<bits>(words);
        }
      }
    }
  }
}

void widen_halves(Numbers halves, int64_t begin, int64_t end, float* floats) {
  for (int64_t at = begin; at < end; at += lanes) {
    store(widened(halves, at), floats + at);
  }
}

void unpack_rows(const SmallPanel& panel, int64_t begin, int64_t end, int64_t first, int64_t width,
                 float* destination) {
  auto* unpack = panel.weights.type == DataType::float16 ? unpack_halves<hwy::float16_t>
                                                         : unpack_halves<hwy::bfloat16_t>;
  if (panel.format.bits == 2) {
    unpack = unpack_integers<2>;
  } else if (panel.format.bits == 4) {
    unpack = unpack_integers<4>;
  } else if (panel.format.bits == 8) {
    unpack = unpack_integers<8>;
  }
  unpack(panel, begin, end, first, width, destination);
}

template <int rows>
using PanelSums = Several<Vectors<panel_vectors>, rows>;

template <int rows>
HWY_INLINE void clear(PanelSums<rows>& sums) {
#pragma GCC unroll 4
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      sums[row][vector] = hn::Zero(tag);
    }
  }
}

template <int64_t bytes>
HWY_INLINE void prefetch_past(const void* row) {
#pragma GCC unroll 4
  for (int64_t offset = 0; offset < bytes; offset += line_bytes) {
    __builtin_prefetch(static_cast<const char*>(row) + prefetch_bytes + offset);
  }
}

template <int rows, typename Half>
void sum_halves(const SmallPanel& panel, const Gemm& gemm, float* totals) {
  PanelSums<rows> sums;
  clear<rows>(sums);
  const auto* weights = static_cast<const Half*>(panel.weights.data);
  for (int64_t step = 0; step < panel.format.depth; ++step, weights += panel_columns) {
    prefetch_past<2 * panel_columns>(weights);
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      const Vector weight = widened<Half>(weights, vector * lanes);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        sums[row][vector] =
            hn::MulAdd(splat(gemm.a[row * gemm.a_stride + step]), weight, sums[row][vector]);
      }
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      store(sums[row][vector], totals + row * panel_columns + vector * lanes);
    }
  }
}

/// The float whose bit at `place * bits` is worth 1. An integer that is masked out of a word there
/// and put under its exponent is added to it, with no shift and no conversion.
template <int bits>
constexpr float carrier(int place) {
  return static_cast<float>(1 << (23 - place * bits));
}

/// Adds the rows that one row of words holds. `zeros` has each place's carrier added.
template <int rows, int bits>
HWY_INLINE void add_words(const uint32_t* source, const PanelSums<16 / bits>& zeros, const float* a,
                          int64_t a_stride, PanelSums<rows>& sums) {
  constexpr int places = 16 / bits;
  Several<Words, panel_vectors> words;
#pragma GCC unroll 16
  for (int step = 0; step < 2 * places; ++step) {
    const int place = step % places;
    const Words mask = hn::Set(WordTag(), ((1U << bits) - 1) << (place * bits));
    const Words exponent = hn::BitCast(WordTag(), splat(carrier<bits>(place)));
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      if (place == 0) {
        words[vector] = step == 0 ? hn::LoadU(WordTag(), source + vector * lanes)
                                  : hn::ShiftRight<16>(words[vector]);
      }
      const Vector steps =
          hn::Sub(hn::BitCast(tag, hn::OrAnd(exponent, words[vector], mask)), zeros[place][vector]);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        sums[row][vector] = hn::MulAdd(splat(a[row * a_stride + step]), steps, sums[row][vector]);
      }
    }
  }
}

/// Each block is summed in steps, and then scaled once. The last word may reach past A's rows, so
/// it reads the end of them from a copy.
template <int rows, int bits>
void sum_integers(const SmallPanel& panel, const Gemm& gemm, float* totals) {
  constexpr int places = 16 / bits;
  constexpr int64_t rows_in_word = 32 / bits;
  const int64_t depth = panel.format.depth;
  const int64_t whole = depth / rows_in_word * rows_in_word;
  std::array<float, rows * rows_in_word> last{};
  for (int row = 0; row < rows && whole < depth; ++row) {
    std::copy_n(gemm.a + row * gemm.a_stride + whole, depth - whole, &last[row * rows_in_word]);
  }
  std::fill_n(totals, rows * panel_columns, 0.0F);
  const auto* source = static_cast<const uint32_t*>(panel.weights.data);
  for (int64_t step = 0, parameters = 0; step < depth; parameters += panel_columns) {
    PanelSums<places> zeros;
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      const Vector zero = zeros_at(panel, parameters + vector * lanes);
#pragma GCC unroll 8
      for (int place = 0; place < places; ++place) {
        zeros[place][vector] = hn::Add(zero, splat(carrier<bits>(place)));
      }
    }
    PanelSums<rows> sums;
    clear<rows>(sums);
    const int64_t end = step + std::min(panel.format.block, depth - step);
    for (; step < end; step += rows_in_word, source += panel_columns) {
      prefetch_past<4 * panel_columns>(source);
      add_words<rows, bits>(source, zeros, step < whole ? gemm.a + step : last.data(),
                            step < whole ? gemm.a_stride : rows_in_word, sums);
    }
#pragma GCC unroll 4
    for (int vector = 0; vector < panel_vectors; ++vector) {
      const Vector scale = widened(panel.scales, parameters + vector * lanes);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        float* total = totals + row * panel_columns + vector * lanes;
        store(hn::MulAdd(sums[row][vector], scale, load(total)), total);
      }
    }
  }
}

template <int rows>
void sum_rows(const SmallPanel& panel, const Gemm& gemm, float* totals) {
  if constexpr (rows > 1) {
    if (gemm.rows < rows) {
      sum_rows<rows - 1>(panel, gemm, totals);
      return;
    }
  }
  auto* sum = panel.weights.type == DataType::float16 ? sum_halves<rows, hwy::float16_t>
                                                      : sum_halves<rows, hwy::bfloat16_t>;
  if (panel.format.bits == 2) {
    sum = sum_integers<rows, 2>;
  } else if (panel.format.bits == 4) {
    sum = sum_integers<rows, 4>;
  } else if (panel.format.bits == 8) {
    sum = sum_integers<rows, 8>;
  }
  sum(panel, gemm, totals);
}

void multiply_few_rows(const SmallPanel& panel, const Gemm& gemm) {
  alignas(line_bytes) std::array<float, few_rows * panel_columns> totals;
  sum_rows<few_rows>(panel, gemm, totals.data());
  const FloatEpilogue& epilogue = gemm.epilogue;
  for (int64_t row = 0; row < gemm.rows; ++row) {
    for (int64_t column = 0; column < gemm.columns; column += lanes) {
      const int64_t left = gemm.columns - column;
      const int64_t at = row * gemm.c_stride + column;
      Vector sum = load(&totals[row * panel_columns + column]);
      if (epilogue.bias != nullptr) {
        sum = hn::Add(sum, load(epilogue.bias + column, left));
      }
      if (epilogue.residual != nullptr) {
        sum = hn::Add(sum, load(epilogue.residual + at, left));
      }
      store(activate(sum, epilogue.activation), gemm.c + at, left);
    }
  }
}

int64_t small_panel_columns() { return panel_columns; }
int64_t most_few_rows() { return few_rows; }

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(small_panel_columns);
HWY_EXPORT(most_few_rows);
HWY_EXPORT(widen_halves);
HWY_EXPORT(unpack_rows);
HWY_EXPORT(multiply_few_rows);

int64_t small_panel_columns() { return HWY_DYNAMIC_DISPATCH(small_panel_columns)(); }
int64_t most_few_rows() { return HWY_DYNAMIC_DISPATCH(most_few_rows)(); }

void widen_halves(Numbers halves, int64_t begin, int64_t end, float* floats) {
  HWY_DYNAMIC_DISPATCH(widen_halves)(halves, begin, end, floats);
}

void unpack_rows(const SmallPanel& panel, int64_t begin, int64_t end, int64_t first, int64_t width,
                 float* destination) {
  HWY_DYNAMIC_DISPATCH(unpack_rows)(panel, begin, end, first, width, destination);
}

void multiply_few_rows(const SmallPanel& panel, const Gemm& gemm) {
  HWY_DYNAMIC_DISPATCH(multiply_few_rows)(panel, gemm);
}

}  // namespace tare::internal
#endif
