#include "ops/cpu/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// Neighbouring output pixels whose windows have the same taps inside the image.
struct Strip {
  /// At the first of those taps, for the first pixel.
  const float* input;
  const float* weights;
  int64_t output_offset;
  int64_t tap_rows;
  int64_t tap_columns;
};

/// One vector of channels, of which `count` are real, for `pixels` pixels.
template <int pixels>
HWY_INLINE void convolve_vector(const Depthwise& job, const Strip& strip, int64_t channel,
                                int64_t count) {
  const int64_t channels = job.input.channels;
  const int64_t pixel_step = job.window.width.stride * channels;
  const int64_t column_step = job.window.width.dilation * channels;
  const int64_t row_step = job.window.height.dilation * job.input.width * channels;
  const FloatEpilogue epilogue = job.epilogue;
  std::array<Vector, pixels> sums;
  sums.fill(epilogue.bias != nullptr ? load(epilogue.bias + channel, count) : hn::Zero(tag));
  for (int64_t row = 0; row < strip.tap_rows; ++row) {
    const float* input = strip.input + row * row_step + channel;
    const float* weights = strip.weights + row * job.window.width.kernel * channels + channel;
    for (int64_t column = 0; column < strip.tap_columns; ++column) {
      const Vector weight = load(weights + column * channels, count);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < pixels; ++pixel) {
        sums[pixel] = hn::MulAdd(load(input + column * column_step + pixel * pixel_step, count),
                                 weight, sums[pixel]);
      }
    }
  }
  float* const output = job.output.data;
  const int64_t first = strip.output_offset + channel;
#pragma GCC unroll 8
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const int64_t at = first + pixel * channels;
    const Vector sum = epilogue.residual != nullptr
                           ? hn::Add(sums[pixel], load(epilogue.residual + at, count))
                           : sums[pixel];
    store(activate(sum, epilogue.activation), output + at, count);
  }
}

template <int pixels>
HWY_NOINLINE void convolve_strip(const Depthwise& job, const Strip& strip) {
  const int64_t channels = job.input.channels;
  int64_t channel = 0;
  for (; channel + lanes <= channels; channel += lanes) {
    convolve_vector<pixels>(job, strip, channel, lanes);
  }
  if (channel < channels) {
    convolve_vector<pixels>(job, strip, channel, channels - channel);
  }
}

constexpr std::array strip_functions{convolve_strip<1>, convolve_strip<2>, convolve_strip<3>,
                                     convolve_strip<4>, convolve_strip<5>, convolve_strip<6>};

void convolve_depthwise_row(const Depthwise& job, int64_t image, int64_t y) {
  const WindowAxis& down = job.window.height;
  const WindowAxis& across = job.window.width;
  const WindowAxis::Taps rows = down.taps_inside(y);
  for (int64_t x = 0; x < across.output;) {
    const WindowAxis::Taps columns = across.taps_inside(x);
    int64_t pixels = 1;
    while (columns.begin == 0 && pixels < std::ssize(strip_functions) &&
           x + pixels < across.output &&
           across.position(x + pixels, across.kernel - 1) < across.input) {
      ++pixels;
    }
    Strip strip{.output_offset = job.output.offset(image, y, x)};
    if (rows.begin < rows.end && columns.begin < columns.end) {
      strip.input = job.input.data + job.input.offset(image, down.position(y, rows.begin),
                                                      across.position(x, columns.begin));
      strip.weights =
          job.weights + (rows.begin * across.kernel + columns.begin) * job.input.channels;
      strip.tap_rows = rows.end - rows.begin;
      strip.tap_columns = columns.end - columns.begin;
    }
    strip_functions[pixels - 1](job, strip);
    x += pixels;
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(convolve_depthwise_row);

void convolve_depthwise_row(const Depthwise& job, int64_t image, int64_t y) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise_row)(job, image, y);
}

}  // namespace tare::internal
#endif
