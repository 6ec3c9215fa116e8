#include "ops/cpu/winograd_transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

template <size_t length>
using Line = Vectors<length>;

HWY_INLINE Vector times(float factor, Vector x) { return hn::Mul(splat(factor), x); }
HWY_INLINE Vector plus(Vector sum, float factor, Vector x) {
  return hn::MulAdd(splat(factor), x, sum);
}

/// Each transform along one axis. F(2) samples at 0, 1, -1 and infinity; F(4) adds 2 and -2.
template <int side>
struct Transform;

template <>
struct Transform<2> {
  static HWY_INLINE Line<4> weights(const Line<3>& g) {
    const Vector ends = times(0.5F, hn::Add(g[0], g[2]));
    return {g[0], plus(ends, 0.5F, g[1]), plus(ends, -0.5F, g[1]), g[2]};
  }
  static HWY_INLINE Line<4> input(const Line<4>& d) {
    return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE Line<2> output(const Line<4>& m) {
    return {hn::Add(hn::Add(m[1], m[2]), m[0]), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
};

template <>
struct Transform<4> {
  static HWY_INLINE Line<6> weights(const Line<3>& g) {
    const Vector near = times(-1.0F / 6, hn::Add(g[0], g[2]));
    const Vector far = plus(times(1.0F / 24, g[0]), 1.0F / 6, g[2]);
    return {times(0.25F, g[0]),         plus(near, -1.0F / 6, g[1]), plus(near, 1.0F / 6, g[1]),
            plus(far, 1.0F / 12, g[1]), plus(far, -1.0F / 12, g[1]), g[2]};
  }
  static HWY_INLINE Line<6> input(const Line<6>& d) {
    const Vector near_even = plus(d[4], -4, d[2]);
    const Vector near_odd = plus(d[3], -4, d[1]);
    const Vector far_even = hn::Sub(d[4], d[2]);
    const Vector far_odd = hn::Sub(d[3], d[1]);
    return {plus(plus(d[4], -5, d[2]), 4, d[0]), hn::Add(near_even, near_odd),
            hn::Sub(near_even, near_odd),        plus(far_even, 2, far_odd),
            plus(far_even, -2, far_odd),         plus(plus(d[5], -5, d[3]), 4, d[1])};
  }
  static HWY_INLINE Line<4> output(const Line<6>& m) {
    const Vector near_even = hn::Add(m[1], m[2]);
    const Vector near_odd = hn::Sub(m[1], m[2]);
    const Vector far_even = hn::Add(m[3], m[4]);
    const Vector far_odd = hn::Sub(m[3], m[4]);
    return {hn::Add(hn::Add(near_even, far_even), m[0]), plus(near_odd, 2, far_odd),
            plus(near_even, 4, far_even), hn::Add(plus(near_odd, 8, far_odd), m[5])};
  }
};

/// Applies `along` to the rows and then the columns of the square that `read(y, x)` gives, and
/// hands the result to `write(y, x, value)`.
template <size_t from, size_t to, Line<to> (*along)(const Line<from>&)>
HWY_INLINE void transform_square(const auto& read, const auto& write) {
  Several<Line<to>, from> rows;
#pragma GCC unroll 6
  for (size_t y = 0; y < from; ++y) {
    Line<from> row;
#pragma GCC unroll 6
    for (size_t x = 0; x < from; ++x) {
      row[x] = read(static_cast<int64_t>(y), static_cast<int64_t>(x));
    }
    rows[y] = along(row);
  }
#pragma GCC unroll 6
  for (size_t x = 0; x < to; ++x) {
    Line<from> column;
#pragma GCC unroll 6
    for (size_t y = 0; y < from; ++y) {
      column[y] = rows[y][x];
    }
    const Line<to> result = along(column);
#pragma GCC unroll 6
    for (size_t y = 0; y < to; ++y) {
      write(static_cast<int64_t>(y), static_cast<int64_t>(x), result[y]);
    }
  }
}

template <int side>
void weights_of(const float* taps, int64_t width, float* points, int64_t point_stride) {
  for (int64_t at = 0; at < width; at += lanes) {
    transform_square<3, side + 2, Transform<side>::weights>(
        [&](int64_t y, int64_t x) HWY_ATTR { return load(taps + (y * 3 + x) * width + at); },
        [&](int64_t y, int64_t x, Vector value)
            HWY_ATTR { store(value, points + (y * (side + 2) + x) * point_stride + at); });
  }
}

/// `whole` promises that the window lies inside the image and the channels fill their vectors.
template <int side, bool whole>
HWY_FLATTEN void input_of(const Images<const float> input, const WinogradTile tile, float* points,
                          int64_t point_stride) {
  const int64_t corner = input.offset(tile.image, tile.y, tile.x);
  for (int64_t at = 0; at < input.channels; at += lanes) {
    const int64_t count = whole ? lanes : input.channels - at;
    const auto read = [&](int64_t y, int64_t x) HWY_ATTR {
      y *= tile.step_down;
      x *= tile.step_across;
      return whole || input.contains(tile.y + y, tile.x + x)
                 ? load(input.data + (corner + input.offset(0, y, x) + at), count)
                 : hn::Zero(tag);
    };
    const auto write = [&](int64_t y, int64_t x, Vector value) HWY_ATTR {
      store(value, points + (y * (side + 2) + x) * point_stride + at, count);
    };
    transform_square<side + 2, side + 2, Transform<side>::input>(read, write);
  }
}

template <int side, bool whole>
HWY_FLATTEN void output_of(const float* points, int64_t point_stride, const WinogradTile tile,
                           const FloatEpilogue epilogue, const Images<float> output) {
  const int64_t corner = output.offset(tile.image, tile.y, tile.x);
  for (int64_t at = 0; at < output.channels; at += lanes) {
    const int64_t count = whole ? lanes : output.channels - at;
    const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + at, count) : hn::Zero(tag);
    const auto read = [&](int64_t y, int64_t x) HWY_ATTR {
      return load(points + (y * (side + 2) + x) * point_stride + at, count);
    };
    const auto write = [&](int64_t y, int64_t x, Vector value) HWY_ATTR {
      y *= tile.step_down;
      x *= tile.step_across;
      if (whole || output.contains(tile.y + y, tile.x + x)) {
        const int64_t offset = corner + output.offset(0, y, x) + at;
        value = hn::Add(value, bias);
        if (epilogue.residual != nullptr) {
          value = hn::Add(value, load(epilogue.residual + offset, count));
        }
        store(activate(value, epilogue.activation), output.data + offset, count);
      }
    };
    transform_square<side + 2, side, Transform<side>::output>(read, write);
  }
}

template <typename Element>
bool is_whole(const Images<Element>& images, const WinogradTile& tile, int extent) {
  return images.channels % lanes == 0 && images.contains(tile.y, tile.x) &&
         images.contains(tile.y + (extent - 1) * tile.step_down,
                         tile.x + (extent - 1) * tile.step_across);
}

void transform_weights(int side, const float* taps, int64_t width, float* points,
                       int64_t point_stride) {
  (side == 4 ? weights_of<4> : weights_of<2>)(taps, width, points, point_stride);
}

void transform_input(const Images<const float>& input, const WinogradTile& tile, float* points,
                     int64_t point_stride) {
  const auto whole = tile.side == 4 ? input_of<4, true> : input_of<2, true>;
  const auto partial = tile.side == 4 ? input_of<4, false> : input_of<2, false>;
  (is_whole(input, tile, tile.side + 2) ? whole : partial)(input, tile, points, point_stride);
}

void transform_output(const float* points, int64_t point_stride, const WinogradTile& tile,
                      const FloatEpilogue& epilogue, const Images<float>& output) {
  const auto whole = tile.side == 4 ? output_of<4, true> : output_of<2, true>;
  const auto partial = tile.side == 4 ? output_of<4, false> : output_of<2, false>;
  (is_whole(output, tile, tile.side) ? whole : partial)(points, point_stride, tile, epilogue,
                                                        output);
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(transform_weights);
HWY_EXPORT(transform_input);
HWY_EXPORT(transform_output);

void transform_weights(int side, const float* taps, int64_t width, float* points,
                       int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_weights)(side, taps, width, points, point_stride);
}

void transform_input(const Images<const float>& input, const WinogradTile& tile, float* points,
                     int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_input)(input, tile, points, point_stride);
}

void transform_output(const float* points, int64_t point_stride, const WinogradTile& tile,
                      const FloatEpilogue& epilogue, const Images<float>& output) {
  HWY_DYNAMIC_DISPATCH(transform_output)(points, point_stride, tile, epilogue, output);
}

}  // namespace tare::internal
#endif
