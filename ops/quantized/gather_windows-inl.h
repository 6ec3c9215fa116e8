// Lays windows of bytes out as the rows of a matrix, for each of Highway's targets.
#if defined(TARE_GATHER_WINDOWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARE_GATHER_WINDOWS_INL_H
#undef TARE_GATHER_WINDOWS_INL_H
#else
#define TARE_GATHER_WINDOWS_INL_H
#endif

#include "ops/cpu/simd-inl.h"
#include "ops/quantized/integer_gemm.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {

/// Unsigned values, in elements of 8 or 16 bits.
template <typename Element>
struct Rows {
  const Element* first;
  int64_t stride;
};

/// Writes pieces one after another. It moves whole vectors, so it needs room for one more.
template <typename Element>
class RowWriter {
 public:
  HWY_INLINE RowWriter(const ByteWindows& source, Element* destination)
      : source_end_(source.end),
        shift_(static_cast<uint8_t>(source.images.shift)),
        next_(destination) {}

  HWY_INLINE void fill(int32_t value, int64_t count) {
    for (int64_t at = 0; at < count; at += width) {
      hn::StoreU(hn::Set(elements, static_cast<Element>(value)), elements, next_ + at);
    }
    next_ += count;
  }

  HWY_INLINE void copy(const uint8_t* source, int64_t count) {
    const int64_t in_vectors = std::min(count, source_end_ - source - width + 1);
    int64_t at = 0;
    for (; at < in_vectors; at += width) {
      const auto part = hn::Xor(hn::LoadU(bytes, source + at), hn::Set(bytes, shift_));
      if constexpr (sizeof(Element) == 1) {
        hn::StoreU(part, elements, next_ + at);
      } else {
        hn::StoreU(hn::PromoteTo(elements, part), elements, next_ + at);
      }
    }
    for (; HWY_UNLIKELY(at < count); ++at) {
      next_[at] = static_cast<Element>(source[at] ^ shift_);
    }
    next_ += count;
  }

 private:
  static constexpr hn::ScalableTag<Element> elements{};
  static constexpr hn::Rebind<uint8_t, hn::ScalableTag<Element>> bytes{};
  static constexpr auto width = static_cast<int64_t>(hn::MaxLanes(elements));

  const uint8_t* source_end_;
  uint8_t shift_;
  Element* next_;
};

/// Of the output pixel (x, y) of the image that starts at `image`.
template <typename Element>
HWY_INLINE void write_window(const ByteWindows& source, const uint8_t* image, int64_t y, int64_t x,
                             RowWriter<Element>& writer) {
  const WindowAxis& down = source.window.height;
  const WindowAxis& across = source.window.width;
  const int64_t channels = source.channels;
  const int32_t zero = source.zero + source.images.shift;
  const WindowAxis::Taps rows = down.taps_inside(y);
  const WindowAxis::Taps columns = across.taps_inside(x);
  const int64_t taps = columns.end - columns.begin;
  const int64_t tap_stride = across.dilation * source.pixel_stride;
  const int64_t row_stride = down.dilation * across.input * source.pixel_stride;
  const int64_t before = columns.begin * channels;
  const int64_t after = (across.kernel - columns.end) * channels;
  int64_t at = (down.position(y, rows.begin) * across.input + across.position(x, columns.begin)) *
               source.pixel_stride;
  writer.fill(zero, rows.begin * across.kernel * channels);
  for (int64_t row = rows.begin; row < rows.end; ++row, at += row_stride) {
    writer.fill(zero, before);
    if (tap_stride == channels && taps > 0) {
      writer.copy(image + at, taps * channels);
    } else {
      for (int64_t tap = 0; tap < taps; ++tap) {
        writer.copy(image + at + tap * tap_stride, channels);
      }
    }
    writer.fill(zero, after);
  }
  writer.fill(zero, (down.kernel - rows.end) * across.kernel * channels);
}

/// The same for some pixels of a line, each followed by `filling` zeros. Most windows lie wholly
/// inside the image, with each of their rows in one piece.
template <typename Element>
HWY_INLINE void write_windows(const ByteWindows& source, const uint8_t* image, int64_t y,
                              std::pair<int64_t, int64_t> pixels, int64_t filling,
                              RowWriter<Element>& writer) {
  const WindowAxis& down = source.window.height;
  const WindowAxis& across = source.window.width;
  const int64_t top = down.position(y, 0);
  const bool has_pieces = top >= 0 && top + down.extent() <= down.input &&
                          across.dilation * source.pixel_stride == source.channels;
  const int64_t piece = across.kernel * source.channels;
  const int64_t row_stride = down.dilation * across.input * source.pixel_stride;
  for (int64_t x = pixels.first; x < pixels.second; ++x) {
    const int64_t left = across.position(x, 0);
    if (has_pieces && left >= 0 && left + across.kernel <= across.input) {
      const uint8_t* corner = image + (top * across.input + left) * source.pixel_stride;
      for (int64_t row = 0; row < down.kernel; ++row) {
        writer.copy(corner + row * row_stride, piece);
      }
    } else {
      write_window(source, image, y, x, writer);
    }
    writer.fill(0, filling);
  }
}

/// Gives `count` rows from `first` on, with `depth` elements that may be read in each. They are
/// written to `room`, unless they have that form already.
template <typename Element>
HWY_NOINLINE Rows<Element> gather_windows(const ByteWindows& windows, int64_t first, int64_t count,
                                          int64_t depth, Element* room) {
  const ByteWindows source = windows;  // No store can change a copy.
  const Window& window = source.window;
  const bool is_pointwise = window.is_pointwise();
  if constexpr (sizeof(Element) == 1) {
    if (is_pointwise && source.images.shift == 0 && source.channels == depth) {
      return {source.images.data + first * source.pixel_stride, source.pixel_stride};
    }
  }
  RowWriter<Element> writer(source, room);
  const int64_t image_size = window.input_size() * source.pixel_stride;
  const int64_t filling = depth - window.tap_count() * source.channels;
  for (int64_t row = first; is_pointwise && row < first + count; ++row) {
    writer.copy(source.images.data + row * source.pixel_stride, source.channels);
    writer.fill(0, filling);
  }
  for (int64_t row = first; !is_pointwise && row < first + count;) {
    const int64_t line = row / window.width.output;
    const int64_t x = row % window.width.output;
    const int64_t pixels = std::min(window.width.output - x, first + count - row);
    write_windows(source, source.images.data + line / window.height.output * image_size,
                  line % window.height.output, {x, x + pixels}, filling, writer);
    row += pixels;
  }
  return {room, depth};
}

template <typename Element>
HWY_NOINLINE void sum_rows(Rows<Element> rows, int64_t count, int64_t depth, int32_t* sums) {
  for (int64_t row = 0; row < count; ++row) {
    uint32_t sum = 0;
    for (int64_t step = 0; step < depth; ++step) {
      sum += rows.first[row * rows.stride + step];
    }
    sums[row] = static_cast<int32_t>(sum);
  }
}

}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
