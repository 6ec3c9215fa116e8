#include "ops/quantized/column_terms.h"

#include <algorithm>

namespace tare::internal {

ColumnTerms::ColumnTerms(KernelContext& context, Bounds bounds, int64_t columns)
    : context_(context),
      quantization_(context, bounds),
      columns_(columns),
      offsets_(context.scratch<int32_t>(columns + slack)),
      row_factors_(context.scratch<int32_t>(columns + slack)),
      multipliers_(context.scratch<float>(columns + slack)),
      addends_(context.scratch<float>(columns + slack)) {
  // What the scratch held before might be denormal, and slow.
  std::fill_n(multipliers_ + columns, slack, 0.0F);
  std::fill_n(addends_ + columns, slack, 0.0F);
}

void ColumnTerms::set(int64_t row, int64_t first, int64_t count, const int32_t* sums,
                      int64_t depth) {
  const Quantization given = quantization_;  // No store can change a copy.
  const uint32_t x_zero = given.x_zero(row) + unsigned_shift(context_.input(0).type());
  const int32_t w_shift = 0x80 - unsigned_shift(context_.input(1).type());
  int32_t any_factor = 0;
  for (int64_t column = first; column < first + count; ++column) {
    const int32_t factor = depth > 0 ? w_shift - given.w_zero(column) : 0;
    const uint32_t sum = sums[column - first] + static_cast<uint32_t>(depth) * factor;
    offsets_[column] = static_cast<int32_t>(given.offset(column) - x_zero * sum);
    row_factors_[column] = factor;
    any_factor |= factor;
  }
  has_row_factors_ |= any_factor != 0;
  for (int64_t column = first; given.has_scales() && column < first + count; ++column) {
    multipliers_[column] = given.multiplier(row, column);
  }
  const float* bias = elements_or_null<float>(context_.epilogue().bias);
  for (int64_t column = first; given.has_addends() && column < first + count; ++column) {
    addends_[column] = given.addend(column) + (bias != nullptr ? bias[column] : 0);
  }
  if (!given.has_addends() && bias != nullptr) {
    std::copy_n(bias + first, count, addends_ + first);
  }
}

Finish ColumnTerms::finish() const {
  const Epilogue& epilogue = context_.epilogue();
  return {
      .offsets = offsets_,
      .row_factors = has_row_factors_ ? row_factors_ : nullptr,
      .multipliers = quantization_.has_scales() ? multipliers_ : nullptr,
      .addends = quantization_.has_addends() || epilogue.bias != nullptr ? addends_ : nullptr,
      .rounding = quantization_.rounds() ? std::optional(quantization_.rounding()) : std::nullopt,
      .residual = elements_or_null<float>(epilogue.residual),
      .activation = epilogue.activation,
      .output = context_.output(0).data(),
      .stride = columns_};
}

ByteWindows windows_over(const KernelContext& context, const Window& window, int64_t pixel_stride,
                         int64_t channels, int32_t zero) {
  const Bytes x = Bytes::of(&context.input(0));
  return {x, x.data + context.input(0).element_count(), zero, window, pixel_stride, channels};
}

EngineBuilder tuned_integer_engine(std::string op, decltype(Engine::create) create) {
  const bool is_conv = op == "tare.IntegerConv";
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .types(ByteTypes::values)
      .packs(integer_input::w)
      .layouts(is_conv ? Reads::channels_last : Reads::row_major,
               is_conv ? Writes::like_input : Writes::row_major)
      .accepts((is_conv ? 0 : int{fused::bias}) | fused::residual | fused::activation |
               fused::chain);
}

}  // namespace tare::internal
