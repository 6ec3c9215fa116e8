// tare.PasteMasks on the CPU.
#include <algorithm>
#include <array>
#include <utility>

#include "core/op/engine.h"
#include "ops/cpu/vector_math.h"
#include "ops/detection/paste_masks.h"

namespace tare::internal {
namespace {

/// The two rows of a mask that were last used, stretched to the part of its box that is in the
/// image.
class StretchedRows {
 public:
  /// `room` holds two of the image's rows.
  StretchedRows(const PasteJob& job, int64_t index, const PastedAxis& across, float* room)
      : job_(job), index_(index), across_(across), room_(room) {}

  /// A row's neighbours leave it in place.
  const float* operator[](int64_t row) {
    float* line = room_ + row % 2 * job_.width;
    if (std::exchange(held_[row % 2], row) != row) {
      for (int64_t x = across_.begin; x < across_.end; ++x) {
        line[x - across_.begin] = job_.sample(index_, row, across_.sample(x));
      }
    }
    return line;
  }

 private:
  const PasteJob& job_;
  int64_t index_;
  PastedAxis across_;
  float* room_;
  std::array<int64_t, 2> held_{-1, -1};
};

class PasteMasksCpu final : public SimpleKernel {
 public:
  explicit PasteMasksCpu(const Node& node) : node_(node) {}

 private:
  /// Of one image, for one task.
  static constexpr int64_t band_rows = 128;

  static int64_t room_floats(const KernelShapes& shapes) {
    return checked_multiply(shapes.output(0).shape()[2], int64_t{2} * shapes.threads().size());
  }

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<float>(room_floats(shapes));
  }

  void run(KernelContext& context) const override {
    const PasteJob job(node_, context.inputs());
    auto* room = context.scratch<float>(room_floats(context));
    const int64_t bands = ceil_divide(job.height, band_rows);
    context.threads().for_each(job.count * bands, [&](int64_t task, int worker) {
      const int64_t index = task / bands;
      const int64_t first = task % bands * band_rows;
      const auto [down, across] = job.box(index);
      StretchedRows rows(job, index, across, room + 2 * job.width * worker);
      for (int64_t y = first; y < std::min(first + band_rows, job.height); ++y) {
        float* out = elements<float>(context.output(0)) + (index * job.height + y) * job.width;
        std::fill_n(out, job.width, 0.0F);
        if (down.covers(y) && across.begin < across.end) {
          const MaskSample sample = down.sample(y);
          const std::array terms{WeightedRow{rows[sample.low], 1 - sample.high_weight},
                                 WeightedRow{rows[sample.high], sample.high_weight}};
          blend_rows(terms, across.end - across.begin, out + across.begin);
        }
      }
    });
  }

  const Node& node_;
};

TARE_ENGINE = EngineBuilder("tare.PasteMasks", DeviceKind::cpu, create_kernel<PasteMasksCpu>)
                  .named("simd", 10)
                  .types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
