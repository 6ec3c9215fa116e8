// A convolution as matrix products that read their windows in place, from a padded copy of a block
// of the image. With few filters, gathering each window would take as long as multiplying it.
#pragma once

#include <optional>
#include <vector>

#include "ops/conv/images.h"
#include "ops/conv/window.h"
#include "ops/cpu/gemm_kernel.h"

namespace tare::internal {

class WindowProduct {
 public:
  /// Empty if gathering is better. `weights` is the shape that the Conv has them in.
  static std::optional<WindowProduct> if_better(const Window& window, const Shape& weights,
                                                int64_t groups);

  int64_t blocks_in_an_image() const { return blocks_down_ * blocks_across_; }
  /// The floats that `multiply` needs.
  int64_t scratch_size() const { return round_up(padded_.pixel_count() * padded_.channels, 16); }

  /// Computes one block, with its chain. `whole` is the product for all pixels and groups, with no
  /// A, and the groups' packed weights follow each other.
  void multiply(const Gemm& whole, const Images<const float>& input, int64_t block,
                float* scratch) const;

 private:
  WindowProduct(const Window& window, int64_t channels, int64_t groups);

  void pad(const Images<const float>& input, int64_t image, int64_t y, int64_t x,
           float* scratch) const;

  Window window_;
  int64_t groups_;
  int64_t blocks_down_;
  int64_t blocks_across_;
  /// Of a block of the output.
  int64_t height_;
  int64_t width_;
  /// What it reads, with no data.
  Images<float> padded_;
  std::vector<int64_t> pieces_;
};

}  // namespace tare::internal
