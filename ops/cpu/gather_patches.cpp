#include "ops/cpu/gather_patches.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/gather_patches.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

static_assert(lanes <= gather_overrun);

// Both of these write whole vectors. The excess is overwritten by whatever comes next.

HWY_INLINE float* append_zeros(int64_t count, float* out) {
  for (int64_t at = 0; at < count; at += lanes) {
    store(hn::Zero(tag), out + at);
  }
  return out + count;
}

HWY_INLINE float* append(const float* source, int64_t count, const float* source_end, float* out) {
  for (int64_t at = 0; at < count; at += lanes) {
    store(load(source + at, source_end - source - at), out + at);
  }
  return out + count;
}

/// For a window that may reach outside the image, whose origin is (top, left).
HWY_NOINLINE float* append_clipped(const Patches& patches, int64_t image, int64_t top, int64_t left,
                                   float* out) {
  const Images<const float> input = patches.input;
  const int64_t channels = patches.channels;
  const float* const source_end = input.data + input.pixel_count() * input.channels;
  for (const TapRun run : patches.runs) {
    const int64_t y = top + run.y;
    const int64_t x = left + run.x;
    const int64_t begin = std::max<int64_t>(x, 0);
    const int64_t end = std::min(x + run.length, input.width);
    if (y < 0 || y >= input.height || begin >= end) {
      out = append_zeros(run.length * channels, out);
    } else {
      out = append_zeros((begin - x) * channels, out);
      out = append(input.data + input.offset(image, y, begin) + patches.first_channel,
                   (end - begin) * channels, source_end, out);
      out = append_zeros((x + run.length - end) * channels, out);
    }
  }
  return out;
}

/// The corners of the box around all the taps, relative to the window's origin.
struct Reach {
  int64_t top;
  int64_t left;
  int64_t bottom;
  int64_t right;
};

Reach reach_of(std::span<const TapRun> runs) {
  Reach reach{runs[0].y, runs[0].x, runs[0].y, runs[0].x};
  for (const TapRun& run : runs) {
    reach = {std::min(reach.top, run.y), std::min(reach.left, run.x), std::max(reach.bottom, run.y),
             std::max(reach.right, run.x + run.length - 1)};
  }
  return reach;
}

void gather_patches(const Patches& patches, int64_t first, int64_t count, float* out) {
  const Images<const float> input = patches.input;
  const PatchGrid grid = patches.grid;
  const int64_t channels = patches.channels;
  const std::span<const TapRun> runs = patches.runs;
  const Reach reach = reach_of(runs);
  // From here on, a whole vector read at the last tap would pass the end of the input.
  const int64_t unsafe_origin =
      input.pixel_count() * input.channels - input.offset(0, reach.bottom, reach.right + 1) - lanes;
  int64_t column = first % grid.width;
  int64_t row = first / grid.width % grid.height;
  int64_t image = first / grid.width / grid.height;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t top = grid.top + row * grid.stride_y;
    const int64_t left = grid.left + column * grid.stride_x;
    const int64_t origin = input.offset(image, top, left);
    if (input.contains(top + reach.top, left + reach.left) &&
        input.contains(top + reach.bottom, left + reach.right) && origin < unsafe_origin) {
      for (const TapRun run : runs) {
        const float* source =
            input.data + (origin + input.offset(0, run.y, run.x) + patches.first_channel);
        for (int64_t at = 0; at < run.length * channels; at += lanes) {
          store(load(source + at), out + at);
        }
        out += run.length * channels;
      }
    } else {
      out = append_clipped(patches, image, top, left, out);
    }
    if (++column == grid.width) {
      column = 0;
      if (++row == grid.height) {
        row = 0;
        ++image;
      }
    }
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(gather_patches);

void gather_patches(const Patches& patches, int64_t first, int64_t count, float* rows) {
  HWY_DYNAMIC_DISPATCH(gather_patches)(patches, first, count, rows);
}

}  // namespace tare::internal
#endif
