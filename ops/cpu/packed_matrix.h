// The layout in which the GEMM kernel reads its right-hand matrix.
#pragma once

#include <algorithm>

#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {

/// A matrix anywhere in memory. Strides count elements.
struct MatrixView {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// Columns are cut into panels one tile wide, and each panel is stored row by row. The last may be
/// narrower, and is filled with zeros to a whole number of vectors.
class PackedLayout {
 public:
  PackedLayout(int64_t depth, int64_t columns) : depth_(depth), columns_(columns) {}

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t size() const { return checked_multiply(depth_, round_up(columns_, tile_.lanes)); }
  int64_t panel_count() const { return ceil_divide(columns_, tile_.columns); }
  int64_t first_column(int64_t panel) const { return panel * tile_.columns; }
  int64_t columns_in(int64_t panel) const {
    return std::min(tile_.columns, columns_ - first_column(panel));
  }
  /// With the filling.
  int64_t width(int64_t panel) const { return round_up(columns_in(panel), tile_.lanes); }
  int64_t offset(int64_t panel, int64_t row) const {
    return first_column(panel) * depth_ + row * width(panel);
  }

  /// Writes `rows` rows of one panel to `destination`, from a source that has all the columns.
  void pack_rows(const MatrixView& source, int64_t rows, int64_t panel, float* destination) const;
  void pack(const MatrixView& source, float* packed) const;
  void pack(const MatrixView& source, float* packed, ThreadPool& threads) const;

 private:
  GemmTile tile_ = gemm_tile();
  int64_t depth_;
  int64_t columns_;
};

}  // namespace tare::internal
