#include "ops/quantized/byte_loops.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantized/byte_loops.cpp"
#include <hwy/foreach_target.h>

#include "ops/quantized/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

void quantize_floats(const float* x, int64_t count, float scale, Rounding rounding, uint8_t* y) {
  const ByteWriter write(rounding);
  for_each_part(count, [=](int64_t at, int64_t left) HWY_ATTR {
    write(hn::Div(load(x + at, left), splat(scale)), y + at, left);
  });
}

void dequantize_bytes(ScaledBytes x, int64_t count, float* y) {
  const Whole shift = splat_whole(x.bytes.shift);
  const Whole zero = splat_whole(x.zero + x.bytes.shift);
  for_each_part(count, [=](int64_t at, int64_t left) HWY_ATTR {
    const Whole steps = hn::Sub(hn::Xor(load_bytes(x.bytes.data + at, left), shift), zero);
    store(hn::Mul(hn::ConvertTo(tag, steps), splat(x.scale)), y + at, left);
  });
}

void add_bytes(ScaledBytes a, ScaledBytes b, int64_t count, Rounding rounding, uint8_t* y) {
  const auto unsigned_zero = [](const ScaledBytes& x) {
    return static_cast<float>(x.zero + x.bytes.shift) * x.scale;
  };
  const Vector start = splat(-unsigned_zero(a) - unsigned_zero(b));
  const ByteWriter write(rounding);
  const auto add_all = [=]<bool shifts>() HWY_ATTR {
    for_each_stretch(count, [=]<size_t vectors>(int64_t first, int64_t length) HWY_ATTR {
      Vectors<vectors> sums;
#pragma GCC unroll 4
      for (size_t index = 0; index < vectors; ++index) {
        const int64_t at = static_cast<int64_t>(index) * lanes;
        const auto add = [&](const ScaledBytes& x, Vector sum) HWY_ATTR {
          const Whole bytes =
              load_bytes(x.bytes.data + first + at, index + 1 < vectors ? lanes : length - at);
          const Whole values = shifts ? hn::Xor(bytes, splat_whole(x.bytes.shift)) : bytes;
          return hn::MulAdd(hn::ConvertTo(tag, values), splat(x.scale), sum);
        };
        sums[index] = add(a, add(b, start));
      }
      write(sums, y + first, length);
    });
  };
  a.bytes.shift + b.bytes.shift > 0 ? add_all.operator()<true>() : add_all.operator()<false>();
}

FloatRange widen_range(FloatRange range, const float* x, int64_t count) {
  Vector least = splat(range.least);
  Vector largest = splat(range.largest);
  Mask is_nan = hn::IsNaN(least);
  for_each_part(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const Vector values = first_lanes(load(x + at, left), left, least);
    is_nan = hn::Or(is_nan, hn::IsNaN(values));
    least = hn::Min(least, values);
    largest = hn::Max(largest, values);
  });
  if (!hn::AllFalse(tag, is_nan)) {
    return {NAN, NAN};
  }
  return {hn::GetLane(hn::MinOfLanes(tag, least)), hn::GetLane(hn::MaxOfLanes(tag, largest))};
}

void keep_larger_bytes(Bytes x, int64_t count, uint8_t* y) {
  const hn::ScalableTag<uint8_t> bytes;
  const auto width = static_cast<int64_t>(hn::Lanes(bytes));
  const auto shift = hn::Set(bytes, static_cast<uint8_t>(x.shift));
  int64_t at = 0;
  for (; at + width <= count; at += width) {
    const auto larger = hn::Max(hn::Xor(hn::LoadU(bytes, x.data + at), shift),
                                hn::Xor(hn::LoadU(bytes, y + at), shift));
    hn::StoreU(hn::Xor(larger, shift), bytes, y + at);
  }
  for (; at < count; ++at) {
    y[at] = static_cast<uint8_t>(std::max(x[at], Bytes{y, x.shift}[at]));
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(quantize_floats);
HWY_EXPORT(dequantize_bytes);
HWY_EXPORT(add_bytes);
HWY_EXPORT(widen_range);
HWY_EXPORT(keep_larger_bytes);

void quantize_floats(const float* x, int64_t count, float scale, Rounding rounding, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(quantize_floats)(x, count, scale, rounding, y);
}

void dequantize_bytes(ScaledBytes x, int64_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(dequantize_bytes)(x, count, y);
}

void add_bytes(ScaledBytes a, ScaledBytes b, int64_t count, Rounding rounding, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(add_bytes)(a, b, count, rounding, y);
}

FloatRange widen_range(FloatRange range, const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(widen_range)(range, x, count);
}

void keep_larger_bytes(Bytes x, int64_t count, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(keep_larger_bytes)(x, count, y);
}

}  // namespace tare::internal
#endif
