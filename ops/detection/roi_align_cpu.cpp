// RoiAlign and tare.PyramidRoiAlign on the CPU.
#include <algorithm>
#include <array>

#include "core/op/engine.h"
#include "core/tensor/axes.h"
#include "ops/conv/images.h"
#include "ops/cpu/transpose.h"
#include "ops/cpu/vector_math.h"
#include "ops/detection/roi_align.h"

namespace tare::internal {
namespace {

RoiGrid region_at(const RoiAlignAttributes& attributes, const RoiSources& sources, int64_t index) {
  const RoiGrid grid(attributes, sources, index);
  TARE_CHECK(grid.has_image(), "batch index {} is out of range for {} images", grid.image,
             grid.input.count);
  const float* box = sources.box(index);
  TARE_CHECK(grid.is_workable(),
             "the region ({}, {}, {}, {}) needs more than {} samples across each bin", box[0],
             box[1], box[2], box[3], RoiGrid::most_samples);
  return grid;
}

class PlainRoiAlign final : public SimpleKernel {
 public:
  explicit PlainRoiAlign(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    const Shape& input = context.input(0).shape();
    const RoiSources sources(attributes_, context.inputs());
    const int64_t bins = attributes_.height * attributes_.width;
    context.threads().for_each(context.output(0).shape()[0], [&](int64_t index, int /*worker*/) {
      const RoiGrid region = region_at(attributes_, sources, index);
      float* out = elements<float>(context.output(0)) + index * input[1] * bins;
      for (int64_t channel = 0; channel < input[1]; ++channel) {
        const float* plane = elements<float>(context.input(0)) +
                             (region.image * input[1] + channel) * input[2] * input[3];
        for (int64_t bin = 0; bin < bins; ++bin) {
          *out++ = region.pool(bin / attributes_.width, bin % attributes_.width,
                               attributes_.takes_maximum,
                               [&](int64_t y, int64_t x) { return plane[y * input[3] + x]; });
        }
      }
    });
  }

 private:
  RoiAlignAttributes attributes_;
};

struct WeightedPixel {
  int64_t position;
  float weight;
};

/// Lists the pixels that a bin reads along one axis, each once, and gives their number.
int64_t list_pixels(const RoiAxis& axis, int64_t bin, WeightedPixel* pixels) {
  int64_t count = 0;
  const auto add = [&](int64_t position, float weight) {
    // Samples move one way, so a pixel that comes again is among the last.
    for (int64_t index = count - 1; index >= 0; --index) {
      if (pixels[index].position == position) {
        pixels[index].weight += weight;
        return;
      }
    }
    pixels[count++] = {position, weight};
  };
  for (int64_t index = 0; index < axis.samples(); ++index) {
    const RoiSample sample = axis.sample(bin, index);
    add(sample.low, sample.low_weight);
    add(sample.high, sample.high_weight);
  }
  return count;
}

/// An average is a weighted sum of whole pixels, which is SIMD work across the channels.
class ChannelsLastRoiAlign final : public Kernel {
 public:
  explicit ChannelsLastRoiAlign(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t samples = attributes_.sampling_ratio > 0
                                ? std::min(attributes_.sampling_ratio, RoiGrid::most_samples)
                                : RoiGrid::most_samples;
    Sizes sizes{count_between(shapes.output(0).shape(), 1, 4)};
    const RoiSources sources(attributes_, shapes.inputs());
    for (const Images<const float>& level : sources.levels) {
      sizes.rows = std::max(sizes.rows, std::min(level.height, 2 * samples));
      sizes.columns = std::max(sizes.columns, std::min(level.width, 2 * samples));
    }
    sizes.pixels =
        round_up(sizes.rows + checked_multiply(sizes.columns, attributes_.width), line_items);
    sizes.counts = round_up(attributes_.width, line_items);
    const int64_t workers = shapes.threads().size();
    return {[this, sizes](KernelContext& context) { run(sizes, context); },
            scratch_for<float>(sizes.region * workers) +
                scratch_for<WeightedPixel>(checked_multiply(sizes.pixels, workers)) +
                scratch_for<int64_t>(sizes.counts * workers)};
  }

 private:
  /// Each worker's lists are a multiple of this long, so that no two share a cache line.
  static constexpr int64_t line_items = 8;

  struct Sizes {
    /// The floats of one region's result.
    int64_t region;
    /// The most pixels that one bin reads along each axis.
    int64_t rows = 0;
    int64_t columns = 0;
    /// Each worker lists the rows of one bin and the columns of all, and counts the columns.
    int64_t pixels = 0;
    int64_t counts = 0;
  };

  void run(const Sizes& sizes, KernelContext& context) const {
    const RoiSources sources(attributes_, context.inputs());
    const int64_t channels = sources.levels[0].channels;
    const int64_t bins = attributes_.height * attributes_.width;
    const int64_t workers = context.threads().size();
    auto* results = context.scratch<float>(sizes.region * workers);
    auto* pixels = context.scratch<WeightedPixel>(sizes.pixels * workers);
    auto* counts = context.scratch<int64_t>(sizes.counts * workers);
    context.threads().for_each(context.output(0).shape()[0], [&](int64_t index, int worker) {
      float* out = elements<float>(context.output(0)) + index * sizes.region;
      if (!sources.has_level(index)) {
        std::fill_n(out, sizes.region, 0.0F);
        return;
      }
      const RoiGrid region = region_at(attributes_, sources, index);
      WeightedPixel* rows = pixels + worker * sizes.pixels;
      WeightedPixel* columns = rows + sizes.rows;
      int64_t* widths = counts + worker * sizes.counts;
      float* pooled = results + worker * sizes.region;
      for (int64_t x = 0; x < attributes_.width; ++x) {
        widths[x] = list_pixels(region.across, x, columns + x * sizes.columns);
      }
      for (int64_t y = 0; y < attributes_.height; ++y) {
        const int64_t height = list_pixels(region.down, y, rows);
        for (int64_t x = 0; x < attributes_.width; ++x) {
          pool(region, std::span(rows, height), std::span(columns + x * sizes.columns, widths[x]),
               pooled + (y * attributes_.width + x) * channels);
        }
      }
      transpose(pooled, channels, bins, channels, out, bins);
    });
  }

  static void pool(const RoiGrid& region, std::span<const WeightedPixel> rows,
                   std::span<const WeightedPixel> columns, float* out) {
    const Images<const float>& input = region.input;
    const float share = 1 / region.sample_count();
    std::array<WeightedRow, 64> terms;
    size_t count = 0;
    for (const WeightedPixel& row : rows) {
      for (const WeightedPixel& column : columns) {
        if (count == terms.size()) {
          blend_rows(terms, input.channels, out);
          terms[0] = {out, 1};
          count = 1;
        }
        terms[count++] = {input.data + input.offset(region.image, row.position, column.position),
                          row.weight * column.weight * share};
      }
    }
    blend_rows(std::span(terms).first(count), input.channels, out);
  }

  RoiAlignAttributes attributes_;
};

std::optional<std::string> unless_average(const EngineRequest& request) {
  if (RoiAlignAttributes(request.node).takes_maximum) {
    return "takes only the mode 'avg'";
  }
  return std::nullopt;
}

EngineBuilder channels_last_roi_align(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<ChannelsLastRoiAlign>)
      .named("simd", 10)
      .types(Float32Type::values)
      .unless(unless_average)
      .layouts(Reads::channels_last, Writes::row_major);
}

TARE_KERNEL(RoiAlign, cpu, PlainRoiAlign).types(Float32Type::values);
TARE_ENGINE = channels_last_roi_align("RoiAlign");
TARE_ENGINE = channels_last_roi_align("tare.PyramidRoiAlign");

}  // namespace
}  // namespace tare::internal
