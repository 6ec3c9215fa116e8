// A tare.IntegerConv with one filter for each channel.
#include "ops/quantized/column_terms.h"
#include "ops/quantized/integer_depthwise.h"

namespace tare::internal {
namespace {

class DepthwiseIntegerConv final : public Kernel {
 public:
  explicit DepthwiseIntegerConv(const Node& node) : attributes_(node), bounds_(Bounds::of(node)) {}

  void prepare(Preparation& preparation) override {
    const Constant& weights = *preparation.constant(integer_input::w);
    const int64_t count = weights.shape.element_count();
    const int64_t channels = weights.shape[0];
    slot_ = preparation.pack(integer_input::w, "by taps", weights.type, count,
                             [&](const Tensor& raw, Tensor& packed) {
                               const int64_t taps = count / channels;
                               for (int64_t index = 0; index < count; ++index) {
                                 elements<uint8_t>(packed)[index % taps * channels + index / taps] =
                                     elements<uint8_t>(raw)[index];
                               }
                             });
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(1).shape();
    const Window window = attributes_.over(shapes.input(0).shape(), weights);
    const int64_t channels = weights[0];
    return {[this, window, channels](KernelContext& context) { run(context, window, channels); },
            ColumnTerms::scratch_bytes(channels) + 2 * scratch_for<int32_t>(channels) +
                scratch_for<float>(weights.element_count() + ColumnTerms::slack)};
  }

 private:
  /// Gives the weights as floats, less their zero points, and sets the terms.
  const float* unpack(KernelContext& context, int64_t taps, int64_t channels,
                      ColumnTerms& terms) const {
    auto* const zeros = context.scratch<int32_t>(channels);
    auto* const sums = context.scratch<int32_t>(channels);
    auto* const weights = context.scratch<float>(taps * channels + ColumnTerms::slack);
    const Bytes packed = Bytes::of(&context.packed(slot_));
    for (int64_t channel = 0; channel < channels; ++channel) {
      zeros[channel] = terms.quantization().w_zero(channel) + packed.shift;
      sums[channel] = 0;
    }
    for (int64_t row = 0; row < taps * channels; row += channels) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int32_t weight = (packed.data[row + channel] ^ packed.shift) - zeros[channel];
        weights[row + channel] = static_cast<float>(weight);
        sums[channel] += weight;
      }
    }
    std::fill_n(weights + taps * channels, ColumnTerms::slack, 0.0F);
    terms.set(0, 0, channels, sums, 0);
    return weights;
  }

  void run(KernelContext& context, const Window& window, int64_t channels) const {
    ColumnTerms terms(context, bounds_, channels);
    const float* weights = unpack(context, window.tap_count(), channels, terms);
    const ByteWindows input =
        windows_over(context, window, channels, 1, terms.quantization().x_zero(0));
    const Finish finish = terms.finish();
    const FloatEpilogue epilogue = FloatEpilogue::of(context);
    const Images<float> output{elements<float>(context.output(0)), context.output(0).shape()[0],
                               window.height.output, window.width.output, channels};
    for_each_row_part(
        output, window.tap_count(), epilogue, context.threads(),
        [&](const RowPart& part) { convolve_depthwise_bytes(input, weights, finish, part); });
  }

  WindowAttributes attributes_;
  Bounds bounds_;
  size_t slot_ = 0;
};

std::optional<std::string> unless_depthwise_bytes(const EngineRequest& request) {
  if (const Constant* weights = request.constant(integer_input::w);
      weights != nullptr && weights->byte_count() > 0) {
    const Shape& shape = weights->shape;
    if ((shape.rank() == 3 || shape.rank() == 4) && shape[1] == 1 &&
        shape[0] == request.node.attribute<int64_t>("group", 1) &&
        shape.element_count() / shape[0] <= most_exact_taps) {
      return std::nullopt;
    }
  }
  return fmt::format(
      "takes only constant weights with one filter of up to {} taps for each channel",
      most_exact_taps);
}

TARE_ENGINE = tuned_integer_engine("tare.IntegerConv", create_kernel<DepthwiseIntegerConv>)
                  .named("depthwise", 40)
                  .unless(unless_depthwise_bytes);

}  // namespace
}  // namespace tare::internal
