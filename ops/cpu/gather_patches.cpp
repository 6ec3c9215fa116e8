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

void gather_patches(const Patches& patches, int64_t first, int64_t count, float* out) {
  const Images<const float> input = patches.input;
  const PatchGrid grid = patches.grid;
  const int64_t channels = patches.channels;
  const float* const source = input.data + patches.first_channel;
  const float* const source_end = input.data + input.pixel_count() * input.channels;
  int64_t column = first % grid.width;
  int64_t row = first / grid.width % grid.height;
  int64_t image = first / grid.width / grid.height;
  for (int64_t index = 0; index < count; ++index) {
    for (const TapRun run : patches.runs) {
      const int64_t y = grid.top + row * grid.stride_y + run.y;
      const int64_t x = grid.left + column * grid.stride_x + run.x;
      const int64_t begin = std::max<int64_t>(x, 0);
      const int64_t end = std::min(x + run.length, input.width);
      if (y < 0 || y >= input.height || begin >= end) {
        out = append_zeros(run.length * channels, out);
      } else {
        out = append_zeros((begin - x) * channels, out);
        out = append(source + input.offset(image, y, begin), (end - begin) * channels, source_end,
                     out);
        out = append_zeros((x + run.length - end) * channels, out);
      }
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
