// The layout in which the CPU's kernels read small weights.
#pragma once

#include "core/graph/small_weights.h"
#include "ops/small_weights/small_kernels.h"

namespace tare::internal {

/// Columns are cut into panels of `small_panel_columns`, and rows are filled to a whole number of
/// `block_unit`s. A panel is stored row by row. The integers of a column share 32-bit words, from
/// the low end, so a row of words holds several of the matrix. Signed ones are stored with half
/// their range added. Scales and zero points keep their types, and are panels of a row for each
/// block. All filling is 0.
class SmallLayout {
 public:
  explicit SmallLayout(const SmallFormat& format) : format_(format) {}

  int64_t width() const { return width_; }
  int64_t panel_count() const { return ceil_divide(format_.columns, width_); }
  int64_t panel_bytes() const {
    return round_up(format_.depth, small_weights::block_unit) / 8 * format_.bits * width_;
  }
  int64_t panel_parameters() const { return format_.blocks() * width_; }

  /// For the format of what is packed.
  std::string name() const;

  void pack_weights(const Tensor& raw, std::byte* packed, ThreadPool& threads) const;
  void pack_parameters(const Tensor& raw, std::byte* packed) const;

 private:
  SmallFormat format_;
  int64_t width_ = small_panel_columns();
};

}  // namespace tare::internal
