// InstanceNormalization and GroupNormalization in float32, in either layout. The moments are found
// for pieces that stay in cache, and then merged.
#include <cmath>

#include "core/op/engine.h"
#include "ops/cpu/strided_copy.h"
#include "ops/linalg/float_epilogue.h"
#include "ops/norm/moments_cpu.h"
#include "ops/norm/normalization.h"

namespace tare::internal {
namespace {

/// A piece is some pixels of a plane. A plane is one channel of an item or, if channels come last,
/// all of them.
class GroupNorm {
 public:
  GroupNorm(const Node& node, const Shape& shape, Layout layout)
      : groups_(in_groups(node, shape)[1]),
        scales_groups_(scales_groups(node)),
        epsilon_(node.attribute("epsilon", 1e-5F)),
        items_(shape[0]),
        channels_(scales_groups_ && layout == Layout::row_major ? groups_ : shape[1]),
        pixels_(shape.element_count() / items_ / channels_),
        width_(layout == Layout::row_major ? 1 : channels_),
        piece_pixels_(
            std::min(pixels_, width_ == 1 ? 4096 : std::clamp<int64_t>(8192 / width_, 64, 256))),
        pieces_(ceil_divide(pixels_, piece_pixels_)) {}

  uint64_t scratch_bytes() const {
    return 2 * scratch_for<float>(items_ * channels_ * pieces_) +
           3 * scratch_for<float>(items_ * channels_);
  }

  void run(KernelContext& context, const float* input, float* output,
           const FloatEpilogue& epilogue) const {
    auto* means = context.scratch<float>(items_ * channels_ * pieces_);
    auto* squares = context.scratch<float>(items_ * channels_ * pieces_);
    for_each_piece(context, [&](int64_t piece, int64_t offset, int64_t pixels) {
      if (width_ == 1) {
        find_row_moments(input + offset, pixels, means[piece], squares[piece]);
      } else {
        find_column_moments(input + offset, pixels, width_, means + piece * width_,
                            squares + piece * width_);
      }
    });
    const Standardisation all = standardisation_of(context, means, squares);
    for_each_piece(context, [&](int64_t piece, int64_t offset, int64_t pixels) {
      const int64_t first = piece / pieces_ * width_;
      const Standardisation own{all.means + first, all.factors + first, all.shifts + first};
      if (width_ == 1) {
        standardise_row(input + offset, pixels, own, output + offset);
      } else {
        standardise_columns(input + offset, pixels, width_, own, output + offset);
      }
      epilogue.apply_chain(output + offset, pixels * width_);
    });
  }

 private:
  int64_t pixels_in(int64_t piece) const {
    return std::min(piece_pixels_, pixels_ - piece * piece_pixels_);
  }

  /// Calls `visit(number, offset, pixels)`.
  void for_each_piece(const KernelContext& context, const auto& visit) const {
    context.threads().for_ranges(items_ * channels_ / width_ * pieces_, piece_pixels_ * width_,
                                 [&](int64_t begin, int64_t end) {
                                   for (int64_t piece = begin; piece < end; ++piece) {
                                     const int64_t pixel = piece / pieces_ * pixels_ +
                                                           piece % pieces_ * piece_pixels_;
                                     visit(piece, pixel * width_, pixels_in(piece % pieces_));
                                   }
                                 });
  }

  /// For each channel of each item.
  Standardisation standardisation_of(KernelContext& context, const float* means,
                                     const float* squares) const {
    const int64_t size = channels_ / groups_;
    auto* centres = context.scratch<float>(items_ * channels_);
    auto* factors = context.scratch<float>(items_ * channels_);
    auto* shifts = context.scratch<float>(items_ * channels_);
    context.threads().for_ranges(
        items_ * groups_, 16 * size * pieces_, [&](int64_t begin, int64_t end) {
          for (int64_t first = begin * size; first < end * size; first += size) {
            const auto [mean, variance] = merge(means, squares, first, size);
            const double inverse = 1 / std::sqrt(variance + epsilon_);
            for (int64_t at = first; at < first + size; ++at) {
              const int64_t parameter = at % channels_ / (scales_groups_ ? size : 1);
              centres[at] = static_cast<float>(mean);
              factors[at] =
                  static_cast<float>(inverse * elements<float>(context.input(1))[parameter]);
              shifts[at] = elements<float>(context.input(2))[parameter];
            }
          }
        });
    return {centres, factors, shifts};
  }

  /// The mean and the variance of `size` channels, counted across the items.
  std::pair<double, double> merge(const float* means, const float* squares, int64_t first,
                                  int64_t size) const {
    const int64_t start = first / width_ * pieces_ * width_ + first % width_;
    const int64_t channel_step = width_ == 1 ? pieces_ : 1;
    const double origin = means[start];
    double sum = 0;
    double sum_of_squares = 0;
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      const auto count = static_cast<double>(pixels_in(piece));
      for (int64_t channel = 0; channel < size; ++channel) {
        const int64_t at = start + piece * width_ + channel * channel_step;
        const double distance = means[at] - origin;
        sum += count * distance;
        sum_of_squares += count * distance * distance + squares[at];
      }
    }
    const auto count = static_cast<double>(size * pixels_);
    return {origin + sum / count, (sum_of_squares - sum * sum / count) / count};
  }

  int64_t groups_;
  bool scales_groups_;
  float epsilon_;
  int64_t items_;
  int64_t channels_;
  int64_t pixels_;
  /// The values in a pixel of a plane.
  int64_t width_;
  int64_t piece_pixels_;
  /// Of one plane.
  int64_t pieces_;
};

class GroupNormCpu final : public Kernel {
 public:
  explicit GroupNormCpu(const Node& node) : node_(node) {
    expect_float32_stash(node);
    TARE_CHECK_MODEL(node.op != "GroupNormalization" || node.attributes.contains("num_groups"),
                     "the attribute 'num_groups' is missing");
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& input = shapes.input(0);
    if (input.layout() == Layout::channels_last &&
        input.shape()[1] % in_groups(node_, input.shape())[1] != 0) {
      return bind_in_rows(input);
    }
    const GroupNorm norm(node_, input.shape(), input.layout());
    return {[norm](KernelContext& context) {
              norm.run(context, elements<float>(context.input(0)),
                       elements<float>(context.output(0)), FloatEpilogue::of(context));
            },
            norm.scratch_bytes()};
  }

 private:
  /// For groups that end in the middle of a channel.
  BoundKernel bind_in_rows(const Tensor& input) const {
    const GroupNorm norm(node_, input.shape(), Layout::row_major);
    const auto run = [norm](KernelContext& context) {
      Tensor& output = context.output(0);
      Tensor rows(output.type(), output.shape(), context.scratch<float>(output.element_count()));
      copy_tensor(context.input(0), rows, context.threads());
      norm.run(context, elements<float>(rows), elements<float>(rows), {});
      copy_tensor(rows, output, context.threads());
      FloatEpilogue::of(context).apply_chain(elements<float>(output), output.element_count());
    };
    return {run, norm.scratch_bytes() + scratch_for<float>(input.element_count())};
  }

  const Node& node_;
};

EngineBuilder group_norm(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<GroupNormCpu>)
      .named("simd", lowest_priority)
      .types(Float32Type::values)
      .layouts(Reads::any, Writes::like_input)
      .accepts(fused::chain)
      .in_place()
      .only_unrounded();
}

TARE_ENGINE = group_norm("InstanceNormalization");
TARE_ENGINE = group_norm("GroupNormalization");
TARE_ENGINE = group_norm("tare.NormalizeGroups");

}  // namespace
}  // namespace tare::internal
