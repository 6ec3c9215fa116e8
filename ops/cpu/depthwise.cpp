#include "ops/cpu/depthwise.h"

#include "ops/cpu/denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// The residual and the activation, for `count` channels at that offset in the output.
HWY_INLINE void finish(const Depthwise& job, Vector sum, int64_t at, int64_t count) {
  const float* const residual = job.epilogue.residual;
  sum = residual != nullptr ? hn::Add(sum, load(residual + at, count)) : sum;
  store(activate(sum, job.epilogue.activation), job.output.data + at, count);
}

HWY_INLINE Vector bias_of(const Depthwise& job, int64_t channel, int64_t count) {
  const float* const bias = job.epilogue.bias;
  return bias != nullptr ? load(bias + channel, count) : hn::Zero(tag);
}

/// Neighbouring output pixels, and the rows of their windows that are inside the image.
struct Slide {
  /// At the first of those rows, and the image's first column.
  const float* input;
  const float* weights;
  int64_t tap_rows;
  /// Where the first window starts, which may be in the padding.
  int64_t left;
  int64_t output_offset;
  /// Any more are computed, but not stored.
  int64_t pixels;
};

/// Adds `taps` neighbouring taps of one row, loading each input once. The first window's first tap
/// falls on the column `left`.
template <int taps, int stride, int pixels>
HWY_INLINE void add_taps(const float* input, int64_t left, int64_t width, const float* weights,
                         int64_t channels, Vectors<pixels>& sums) {
  Vectors<taps> factors;
#pragma GCC unroll 7
  for (int tap = 0; tap < taps; ++tap) {
    factors[tap] = load(weights + tap * channels);
  }
  int64_t offset = left * channels;
  const auto end = static_cast<uint64_t>(width * channels);
#pragma GCC unroll 21
  for (int column = 0; column < (pixels - 1) * stride + taps; ++column, offset += channels) {
    if (HWY_LIKELY(static_cast<uint64_t>(offset) < end)) {
      const Vector x = load(input + offset);
#pragma GCC unroll 7
      for (int tap = 0; tap < taps; ++tap) {
        if (const int start = column - tap;
            start >= 0 && start % stride == 0 && start / stride < pixels) {
          sums[start / stride] = hn::MulAdd(x, factors[tap], sums[start / stride]);
        }
      }
    }
  }
}

/// `taps` is the kernel's width, or 0 for any.
template <int taps, int stride, int pixels>
HWY_INLINE void add_windows(const Depthwise& job, const Slide& slide, const float* weights,
                            int64_t channel, Vectors<pixels>& sums) {
  const int64_t channels = job.input.channels;
  const int64_t width = job.input.width;
  const int64_t kernel = job.window.width.kernel;
  const int64_t row_step = job.window.height.dilation * width * channels;
  for (int64_t row = 0; row < slide.tap_rows; ++row) {
    const float* input = slide.input + row * row_step + channel;
    const float* taps_of_row = weights + row * kernel * channels + channel;
    if constexpr (taps > 0) {
      add_taps<taps, stride, pixels>(input, slide.left, width, taps_of_row, channels, sums);
    } else {
      int64_t tap = 0;
      for (; tap + 5 <= kernel; tap += 5) {
        add_taps<5, stride, pixels>(input, slide.left + tap, width, taps_of_row + tap * channels,
                                    channels, sums);
      }
      for (; tap < kernel; ++tap) {
        add_taps<1, stride, pixels>(input, slide.left + tap, width, taps_of_row + tap * channels,
                                    channels, sums);
      }
    }
  }
}

/// Each turn is a depthwise convolution, whose lanes then go to the filters that they belong to.
template <int taps, int stride, int pixels>
HWY_INLINE void add_turns(const Depthwise& job, const Slide& slide, int64_t channel,
                          Vectors<pixels>& sums) {
  const hn::RebindToSigned<Tag> numbers;
  const int64_t turn_size = job.window.tap_count() * job.input.channels;
  for (int turn = 0; turn < job.group_width; ++turn) {
    Vectors<pixels> parts;
#pragma GCC unroll 8
    for (int pixel = 0; pixel < pixels; ++pixel) {
      parts[pixel] = hn::Zero(tag);
    }
    add_windows<taps, stride, pixels>(job, slide, slide.weights + turn * turn_size, channel, parts);
    const auto sources =
        hn::IndicesFromVec(tag, hn::Xor(hn::Iota(numbers, 0), hn::Set(numbers, turn)));
#pragma GCC unroll 8
    for (int pixel = 0; pixel < pixels; ++pixel) {
      sums[pixel] = hn::Add(sums[pixel], hn::TableLookupLanes(parts[pixel], sources));
    }
  }
}

/// There are channels for at least one vector. The last may overlap the one before it.
template <int taps, int stride, int pixels, bool has_groups>
HWY_NOINLINE void convolve_slide(const Depthwise& job, const Slide& slide) {
  const int64_t channels = job.input.channels;
  for (int64_t done = 0; done < channels; done += lanes) {
    const int64_t channel = std::min(done, channels - lanes);
    Vectors<pixels> sums;
#pragma GCC unroll 8
    for (int pixel = 0; pixel < pixels; ++pixel) {
      sums[pixel] = bias_of(job, channel, lanes);
    }
    if constexpr (has_groups) {
      add_turns<taps, stride, pixels>(job, slide, channel, sums);
    } else {
      add_windows<taps, stride, pixels>(job, slide, slide.weights, channel, sums);
    }
    const int64_t first = slide.output_offset + channel;
    const auto [kind, low, high] = job.epilogue.activation;
    if (job.epilogue.residual == nullptr && kind != Activation::Kind::gelu) {
      float* const output = job.output.data + first;
#pragma GCC unroll 8
      for (int pixel = 0; pixel < pixels; ++pixel) {
        if (pixel < slide.pixels) {
          const Vector sum = sums[pixel];
          store(kind == Activation::Kind::clamp ? clamp(sum, splat(low), splat(high)) : sum,
                output + pixel * channels);
        }
      }
      continue;
    }
    // A residual may be the output's own memory, so no channel is finished twice.
    std::array<float, pixels * lanes> stored;
#pragma GCC unroll 8
    for (int pixel = 0; pixel < pixels; ++pixel) {
      store(sums[pixel], &stored[pixel * lanes]);
    }
    const int64_t skipped = done - channel;
    for (int64_t pixel = 0; pixel < slide.pixels; ++pixel) {
      finish(job, load(&stored[pixel * lanes + skipped], lanes - skipped),
             first + skipped + pixel * channels, lanes - skipped);
    }
  }
}

template <int stride, int pixels>
auto slide_function(const Depthwise& job) {
  const int64_t kernel = job.window.width.kernel;
  if (job.group_width > 1) {
    return kernel == 3 ? convolve_slide<3, stride, pixels, true>
                       : convolve_slide<0, stride, pixels, true>;
  }
  if (kernel == 3 || kernel == 7) {
    return kernel == 3 ? convolve_slide<3, stride, pixels, false>
                       : convolve_slide<7, stride, pixels, false>;
  }
  return convolve_slide<0, stride, pixels, false>;
}

void slide_along_row(const Depthwise& job, const RowPart& part) {
  const auto [image, y, begin, end] = part;
  const WindowAxis& down = job.window.height;
  const WindowAxis& across = job.window.width;
  const WindowAxis::Taps rows = down.taps_inside(y);
  // The widths of most images are multiples of one or the other.
  const bool takes_seven = round_up(end - begin, 7) <= round_up(end - begin, 8);
  const int64_t pixels = takes_seven ? 7 : 8;
  const auto of_seven = across.stride == 1 ? slide_function<1, 7> : slide_function<2, 7>;
  const auto of_eight = across.stride == 1 ? slide_function<1, 8> : slide_function<2, 8>;
  const auto convolve = (takes_seven ? of_seven : of_eight)(job);
  Slide slide{.weights = job.weights};
  if (rows.begin < rows.end) {
    slide.input = job.input.data + job.input.offset(image, down.position(y, rows.begin), 0);
    slide.weights += rows.begin * across.kernel * job.input.channels;
    slide.tap_rows = rows.end - rows.begin;
  }
  for (int64_t x = begin; x < end; x += pixels) {
    slide.left = across.position(x, 0);
    slide.output_offset = job.output.offset(image, y, x);
    slide.pixels = std::min(pixels, end - x);
    convolve(job, slide);
  }
}

/// For any window: neighbouring output pixels whose windows have the same taps inside the image.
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
  Vectors<pixels> sums;
#pragma GCC unroll 8
  for (int pixel = 0; pixel < pixels; ++pixel) {
    sums[pixel] = bias_of(job, channel, count);
  }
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
#pragma GCC unroll 8
  for (int pixel = 0; pixel < pixels; ++pixel) {
    finish(job, sums[pixel], strip.output_offset + channel + pixel * channels, count);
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

void convolve_depthwise_row(const Depthwise& job, const RowPart& part) {
  const auto [image, y, begin, end] = part;
  const WindowAxis& down = job.window.height;
  const WindowAxis& across = job.window.width;
  if (slides(across) && job.input.channels >= lanes) {
    slide_along_row(job, part);
    return;
  }
  const WindowAxis::Taps rows = down.taps_inside(y);
  for (int64_t x = begin; x < end;) {
    const WindowAxis::Taps columns = across.taps_inside(x);
    int64_t pixels = 1;
    while (columns.begin == 0 && pixels < std::ssize(strip_functions) && x + pixels < end &&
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

void convolve_depthwise_row(const Depthwise& job, const RowPart& part) {
  const FlushDenormals flush;
  HWY_DYNAMIC_DISPATCH(convolve_depthwise_row)(job, part);
}

void pack_depthwise(const Tensor& weights, float* packed) {
  const Shape& shape = weights.shape();
  const int64_t width = shape[1];
  const int64_t taps = shape[2] * shape[3];
  for (int64_t turn = 0; turn < width; ++turn) {
    for (int64_t channel = 0; channel < shape[0]; ++channel) {
      const float* filter =
          elements<float>(weights) + ((channel ^ turn) * width + channel % width) * taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        packed[(turn * taps + tap) * shape[0] + channel] = filter[tap];
      }
    }
  }
}

}  // namespace tare::internal
#endif
