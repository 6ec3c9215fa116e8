#include "ops/cpu/packed_matrix.h"

#include "ops/cpu/transpose.h"

namespace tare::internal {

void PackedLayout::pack_rows(const MatrixView& source, int64_t rows, int64_t panel,
                             float* destination) const {
  if (rows == 0) {
    return;
  }
  const int64_t columns = columns_in(panel);
  const int64_t stride = width(panel);
  const float* first = source.data + first_column(panel) * source.column_stride;
  if (columns < stride) {
    std::fill_n(destination, rows * stride, 0.0F);
  }
  if (source.column_stride == 1) {
    copy_rows(first, source.row_stride, rows, columns, destination, stride);
  } else if (source.row_stride == 1) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): our columns are its rows.
    transpose(first, source.column_stride, columns, rows, destination, stride);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        destination[row * stride + column] =
            first[row * source.row_stride + column * source.column_stride];
      }
    }
  }
}

void PackedLayout::pack(const MatrixView& source, float* packed) const {
  for (int64_t panel = 0; panel < panel_count(); ++panel) {
    pack_rows(source, depth_, panel, packed + offset(panel, 0));
  }
}

void PackedLayout::pack(const MatrixView& source, float* packed, ThreadPool& threads) const {
  threads.for_ranges(panel_count(), depth_ * tile_.columns, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      pack_rows(source, depth_, panel, packed + offset(panel, 0));
    }
  });
}

}  // namespace tare::internal
