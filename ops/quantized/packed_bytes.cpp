#include "ops/quantized/packed_bytes.h"

namespace tare::internal {
namespace {

PackedLayout panels_of(const PackedBytes& layout) {
  return {layout.padded_depth(), layout.columns};
}

int64_t start_of_sums(const PackedBytes& layout) {
  return round_up<int64_t>(panels_of(layout).size(), 64);
}

}  // namespace

int64_t packed_size(const PackedBytes& layout) {
  return start_of_sums(layout) + round_up<int64_t>(checked_multiply(layout.columns, 4), 64);
}

void pack_bytes(const ByteMatrix& matrix, const PackedBytes& layout, int8_t* packed,
                ThreadPool& threads) {
  const PackedLayout panels = panels_of(layout);
  const int64_t steps = layout.steps_in_a_lane();
  const int64_t channels = layout.depth / matrix.taps;
  const int32_t to_signed = 0x80 - matrix.values.shift;
  auto* const all_sums = reinterpret_cast<int32_t*>(packed + start_of_sums(layout));
  std::fill(packed + panels.size(), packed + packed_size(layout), int8_t{0});
  threads.for_ranges(panels.panel_count(), layout.depth * 64, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t columns = panels.columns_in(panel);
      const int64_t stride = matrix.column_stride;
      int32_t* const sums = all_sums + panels.first_column(panel);
      std::fill_n(packed + panels.offset(panel, 0), panels.depth() * panels.width(panel), 0);
      for (int64_t row = 0; row < layout.depth; ++row) {
        const uint8_t* source = matrix.values.data + panels.first_column(panel) * stride +
                                row % channels * matrix.channel_stride + row / channels;
        int8_t* destination = packed + panels.offset(panel, row - row % steps) + row % steps;
        for (int64_t column = 0; column < columns; ++column) {
          const auto value = static_cast<int8_t>(source[column * stride] ^ to_signed);
          destination[column * steps] = value;
          sums[column] = static_cast<int32_t>(static_cast<uint32_t>(sums[column]) + value);
        }
      }
    }
  });
}

const int32_t* column_sums(const PackedBytes& layout, const int8_t* packed) {
  return reinterpret_cast<const int32_t*>(packed + start_of_sums(layout));
}

}  // namespace tare::internal
