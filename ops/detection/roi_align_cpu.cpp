// RoiAlign on the CPU.
#include <vector>

#include "core/op/engine.h"
#include "ops/conv/images.h"
#include "ops/cpu/transpose.h"
#include "ops/cpu/vector_math.h"
#include "ops/detection/roi_align.h"

namespace tare::internal {
namespace {

struct Roi {
  int64_t image;
  RoiGrid grid;
};

Roi region_at(const RoiAlignAttributes& attributes, const KernelContext& context, int64_t index) {
  const Shape& input = context.input(0).shape();
  const auto image = element_as<int64_t>(context.input(2), index);
  TARE_CHECK(image >= 0 && image < input[0], "batch index {} is out of range for {} images", image,
             input[0]);
  const float* box = elements<float>(context.input(1)) + 4 * index;
  const RoiGrid grid(attributes, box, input[2], input[3]);
  TARE_CHECK(grid.is_workable(),
             "the region ({}, {}, {}, {}) needs more than {} samples across each bin", box[0],
             box[1], box[2], box[3], RoiGrid::most_samples);
  return {image, grid};
}

class PlainRoiAlign final : public SimpleKernel {
 public:
  explicit PlainRoiAlign(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    const Shape& input = context.input(0).shape();
    const int64_t bins = attributes_.height * attributes_.width;
    context.threads().for_each(context.output(0).shape()[0], [&](int64_t index, int /*worker*/) {
      const Roi region = region_at(attributes_, context, index);
      float* out = elements<float>(context.output(0)) + index * input[1] * bins;
      for (int64_t channel = 0; channel < input[1]; ++channel) {
        const float* plane = elements<float>(context.input(0)) +
                             (region.image * input[1] + channel) * input[2] * input[3];
        for (int64_t bin = 0; bin < bins; ++bin) {
          *out++ = region.grid.pool(bin / attributes_.width, bin % attributes_.width,
                                    attributes_.takes_maximum, plane, input[3], 1);
        }
      }
    });
  }

 private:
  RoiAlignAttributes attributes_;
};

/// The pixels that each bin reads along one axis. Samples that share a pixel are merged.
class AxisWeights {
 public:
  struct Pixel {
    int64_t position;
    float weight;
  };

  void fill(const RoiAxis& axis, int64_t bins) {
    pixels_.clear();
    starts_.assign(1, 0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t index = 0; index < axis.samples(); ++index) {
        const RoiSample sample = axis.sample(bin, index);
        add({sample.low, sample.low_weight});
        add({sample.high, sample.high_weight});
      }
      starts_.push_back(pixels_.size());
    }
  }

  std::span<const Pixel> of(int64_t bin) const {
    return std::span(pixels_).subspan(starts_[bin], starts_[bin + 1] - starts_[bin]);
  }

 private:
  void add(const Pixel& pixel) {
    // Samples move one way, so only the last two pixels can come again.
    for (size_t back = 1; back <= 2 && starts_.back() + back <= pixels_.size(); ++back) {
      if (Pixel& earlier = pixels_[pixels_.size() - back]; earlier.position == pixel.position) {
        earlier.weight += pixel.weight;
        return;
      }
    }
    pixels_.push_back(pixel);
  }

  std::vector<Pixel> pixels_;
  std::vector<size_t> starts_;
};

/// An average is a weighted sum of whole pixels, which is SIMD work across the channels.
class ChannelsLastRoiAlign final : public SimpleKernel {
 public:
  explicit ChannelsLastRoiAlign(const Node& node) : attributes_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<float>(region_size(shapes) * shapes.threads().size());
  }

  void run(KernelContext& context) const override {
    const Images<const float> input = images_in(context.input(0));
    const int64_t size = region_size(context);
    const int64_t bins = attributes_.height * attributes_.width;
    auto* scratch = context.scratch<float>(size * context.threads().size());
    std::vector<Workspace> workspaces(context.threads().size());
    context.threads().for_each(context.output(0).shape()[0], [&](int64_t index, int worker) {
      float* pooled = scratch + worker * size;
      pool(region_at(attributes_, context, index), input, workspaces[worker], pooled);
      transpose(pooled, input.channels, bins, input.channels,
                elements<float>(context.output(0)) + index * size, bins);
    });
  }

 private:
  struct alignas(64) Workspace {
    AxisWeights rows;
    AxisWeights columns;
    std::vector<WeightedRow> terms;
  };

  static int64_t region_size(const KernelShapes& shapes) {
    return shapes.output(0).element_count() / shapes.output(0).shape()[0];
  }

  void pool(const Roi& region, const Images<const float>& input, Workspace& workspace,
            float* out) const {
    auto& [rows, columns, terms] = workspace;
    rows.fill(region.grid.down, attributes_.height);
    columns.fill(region.grid.across, attributes_.width);
    const float share = 1 / region.grid.sample_count();
    for (int64_t y = 0; y < attributes_.height; ++y) {
      for (int64_t x = 0; x < attributes_.width; ++x, out += input.channels) {
        terms.clear();
        for (const AxisWeights::Pixel& row : rows.of(y)) {
          for (const AxisWeights::Pixel& column : columns.of(x)) {
            terms.push_back({input.data + input.offset(region.image, row.position, column.position),
                             row.weight * column.weight * share});
          }
        }
        blend_rows(terms, input.channels, out);
      }
    }
  }

  RoiAlignAttributes attributes_;
};

std::optional<std::string> unless_average(const EngineRequest& request) {
  if (RoiAlignAttributes(request.node).takes_maximum) {
    return "takes only the mode 'avg'";
  }
  return std::nullopt;
}

TARE_KERNEL(RoiAlign, cpu, PlainRoiAlign).types(Float32Type::values);
TARE_KERNEL(RoiAlign, cpu, ChannelsLastRoiAlign)
    .named("simd", 10)
    .types(Float32Type::values)
    .unless(unless_average)
    .layouts(Reads::channels_last, Writes::row_major);

}  // namespace
}  // namespace tare::internal
