#include "ops/quantized/integer_depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantized/integer_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/quantized/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// The neighbouring pixels of the output that are summed in registers. Most widths divide by it.
constexpr int pixels = 7;
/// The channels whose sums are finished together.
constexpr int64_t span = 8 * lanes;

/// For whole numbers that int32 holds. Highway's conversions also take care of larger ones.
HWY_INLINE Whole as_whole(Vector reals) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Whole{_mm512_maskz_cvtps_epi32(0xFFFF, reals.raw)};
#else
  return hn::NearestInt(reals);
#endif
}

/// One vector of channels, of which `count` are real, in one row of the input.
template <bool is_signed>
struct InputRow {
  const uint8_t* data;
  /// In bytes; 0 for a row of the padding.
  uint64_t length;
  int64_t count;
  Vector padding;

  HWY_INLINE Vector at(int64_t offset) const {
    if (HWY_UNLIKELY(static_cast<uint64_t>(offset) >= length)) {
      return padding;
    }
    const Whole bytes = load_bytes(data + offset, count);
    return hn::ConvertTo(tag, is_signed ? hn::Xor(bytes, splat_whole(0x80)) : bytes);
  }
};

/// Adds `taps` neighbouring taps, for windows that are `stride` columns apart. A column is
/// `column_step` bytes, and is converted once for all the windows that it lies in.
template <int taps, int stride>
HWY_INLINE void add_taps(const auto& row, int64_t offset, int64_t column_step, const float* weights,
                         int64_t channels, Vectors<pixels>& sums) {
  Vectors<taps> factors;
#pragma GCC unroll 3
  for (int tap = 0; tap < taps; ++tap) {
    factors[tap] = load(weights + tap * channels);
  }
#pragma GCC unroll 16
  for (int column = 0; column < (pixels - 1) * stride + taps; ++column, offset += column_step) {
    const Vector x = row.at(offset);
#pragma GCC unroll 3
    for (int tap = column % stride; tap < taps; tap += stride) {
      if (const int pixel = (column - tap) / stride; tap <= column && pixel < pixels) {
        sums[pixel] = hn::MulAdd(x, factors[tap], sums[pixel]);
      }
    }
  }
}

/// The windows of `pixels` pixels from (x, y) on, for up to `span` channels from `first` on.
struct Patch {
  const uint8_t* image;
  int64_t y;
  int64_t x;
  int64_t first;
  int64_t channels;
};

/// With a `stride` of 0, it takes any window a tap at a time.
template <bool is_signed, int stride>
HWY_NOINLINE void sum_patch(const ByteWindows& input, const float* weights, const Patch& patch,
                            float* HWY_RESTRICT stored) {
  const WindowAxis& down = input.window.height;
  const WindowAxis& across = input.window.width;
  const int64_t channels = input.pixel_stride;
  const int64_t row_size = across.input * channels;
  const int64_t left = across.position(patch.x, 0) * channels;
  const Vector padding = splat(static_cast<float>(input.zero + input.images.shift));
  for_each_part(patch.channels, [&](int64_t at, int64_t count) HWY_ATTR {
    Vectors<pixels> sums;
#pragma GCC unroll 7
    for (int pixel = 0; pixel < pixels; ++pixel) {
      sums[pixel] = hn::Zero(tag);
    }
    for (int64_t tap_row = 0; tap_row < down.kernel; ++tap_row) {
      const int64_t y = down.position(patch.y, tap_row);
      const bool is_inside = y >= 0 && y < down.input;
      const InputRow<is_signed> row{patch.image + (is_inside ? y * row_size + patch.first + at : 0),
                                    static_cast<uint64_t>(is_inside ? row_size : 0), count,
                                    padding};
      const float* taps = weights + tap_row * across.kernel * channels + patch.first + at;
      int64_t tap = 0;
      if constexpr (stride > 0) {
        for (; tap + 3 <= across.kernel; tap += 3) {
          add_taps<3, stride>(row, left + tap * channels, channels, taps + tap * channels, channels,
                              sums);
        }
      }
      for (; tap < across.kernel; ++tap) {
        add_taps<1, 1>(row, left + tap * across.dilation * channels, across.stride * channels,
                       taps + tap * channels, channels, sums);
      }
    }
#pragma GCC unroll 7
    for (int pixel = 0; pixel < pixels; ++pixel) {
      store(sums[pixel], stored + pixel * span + at);
    }
  });
}

void convolve_depthwise_bytes(const ByteWindows& input, const float* weights, const Finish& finish,
                              const RowPart& part) {
  static constexpr std::array functions{sum_patch<false, 0>, sum_patch<false, 1>,
                                        sum_patch<false, 2>, sum_patch<true, 0>,
                                        sum_patch<true, 1>,  sum_patch<true, 2>};
  const Window& window = input.window;
  const auto sum = functions[(input.images.shift != 0 ? 3 : 0) +
                             (slides(window.width) ? window.width.stride : 0)];
  const uint8_t* image = input.images.data + part.image * window.input_size() * input.pixel_stride;
  const int64_t row_start = (part.image * window.height.output + part.y) * window.width.output;
  HWY_ALIGN std::array<float, pixels * span> sums;
  for (int64_t x = part.begin; x < part.end; x += pixels) {
    for (int64_t first = 0; first < input.pixel_stride; first += span) {
      const int64_t channels = std::min(span, input.pixel_stride - first);
      sum(input, weights, {image, part.y, x, first, channels}, sums.data());
      finish_block(
          finish, {row_start + x, std::min<int64_t>(pixels, part.end - x), first, channels},
          [reals = sums.data(), offsets = finish.offsets + first](int64_t pixel, int64_t channel)
              HWY_ATTR {
                return hn::Add(as_whole(load(reals + pixel * span + channel)),
                               load_whole(offsets + channel));
              });
    }
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(convolve_depthwise_bytes);

void convolve_depthwise_bytes(const ByteWindows& input, const float* weights, const Finish& finish,
                              const RowPart& part) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise_bytes)(input, weights, finish, part);
}

}  // namespace tare::internal
#endif
