// What DFT and STFT mean, and their kernel on the CPU.
#include "ops/signal/fourier.h"

#include "core/op/engine.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

int64_t checked_transform_length(int64_t length) {
  constexpr int64_t longest = int64_t{1} << 30U;  // A chirp squares its positions.
  TARE_CHECK(length >= 1, "the transform's length is {}; expected 1 or more", length);
  TARE_CHECK_SUPPORTED(length <= longest, "the transform's length is {}; it may reach {}", length,
                       longest);
  return length;
}

std::pair<FourierTask, Shape> dft_task(const Node& node, Inputs inputs) {
  const Shape& input = inputs[0].shape();
  const int last = input.rank() - 1;
  TARE_CHECK(last >= 1 && (input[last] == 1 || input[last] == 2),
             "expected a last axis of 1 for real numbers or 2 for complex ones, but got {}",
             input.to_string());
  const int axis =
      resolve_axis(inputs.has(2) ? scalar_as<int64_t>(inputs[2])
                                 : node.attribute<int64_t>("axis", node.opset < 20 ? 1 : -2),
                   input.rank());
  TARE_CHECK(axis != last, "the last axis of {} holds the parts of a number, and not a signal",
             input.to_string());

  const bool is_inverse = node.flag("inverse");
  const bool is_onesided = node.flag("onesided");
  const bool is_mirrored = is_inverse && is_onesided;
  const int64_t implied = is_mirrored ? checked_multiply(input[axis] - 1, 2) : input[axis];
  const int64_t length =
      checked_transform_length(inputs.has(1) ? scalar_as<int64_t>(inputs[1]) : implied);
  Shape output = input;
  output[axis] = is_onesided && !is_inverse ? length / 2 + 1 : length;
  output[last] = is_mirrored ? 1 : 2;

  const int64_t inner = count_between(input, axis + 1, last);
  const auto places = [&](const Shape& shape) {
    return LinePlaces{inner,      checked_multiply(shape[axis], inner), 1, inner, shape[axis],
                      shape[last]};
  };
  return {{checked_multiply(count_between(input, 0, axis), inner), length, places(input),
           places(output), is_inverse, is_mirrored},
          output};
}

std::pair<FourierTask, Shape> stft_task(const Node& node, Inputs inputs) {
  const Shape& signal = inputs[0].shape();
  // PyTorch leaves out the last axis of a real signal.
  const int64_t parts = signal.rank() == 3 ? signal[2] : 1;
  TARE_CHECK((signal.rank() == 2 || signal.rank() == 3) && (parts == 1 || parts == 2),
             "expected a signal of shape [batch, length, 1 or 2], but got {}", signal.to_string());
  const auto hop = scalar_as<int64_t>(inputs[1]);
  TARE_CHECK(hop >= 1, "frame_step is {}; expected 1 or more", hop);
  const int64_t implied = inputs.has(2) ? inputs[2].element_count() : signal[1];
  const int64_t length =
      checked_transform_length(inputs.has(3) ? scalar_as<int64_t>(inputs[3]) : implied);
  TARE_CHECK(!inputs.has(2) || inputs[2].shape() == Shape{length},
             "expected a window of shape [{}], but got {}", length, inputs[2].shape().to_string());
  TARE_CHECK(length <= signal[1], "the signal {} is shorter than a frame of {}", signal.to_string(),
             length);

  const int64_t frames = (signal[1] - length) / hop + 1;
  const int64_t bins = node.flag("onesided", true) ? length / 2 + 1 : length;
  return {{.lines = signal[0] * frames,
           .length = length,
           .input = {frames, signal[1], hop, 1, length, parts},
           .output = {frames, checked_multiply(frames, bins), bins, 1, bins, 2},
           .has_window = inputs.has(2)},
          {signal[0], frames, bins, 2}};
}

}  // namespace

std::pair<FourierTask, Shape> fourier_task(const Node& node, Inputs inputs) {
  return node.op == "STFT" ? stft_task(node, inputs) : dft_task(node, inputs);
}

namespace {

Shape fourier_shape(const Node& node, Inputs inputs) { return fourier_task(node, inputs).second; }

SchemaBuilder dft() {
  return SchemaBuilder("DFT")
      .input("input")
      .input("dft_length", is::sizes | is::optional)
      .attributes<int64_t>({"inverse", "onesided"})
      .shape(fourier_shape);
}

TARE_SCHEMA = dft().since(17).attributes<int64_t>({"axis"});
TARE_SCHEMA = dft().since(20).input("axis", is::sizes | is::optional);
TARE_OP(STFT)
    .since(17)
    .input("signal")
    .input("frame_step", is::sizes)
    .input("window", is::optional)
    .input("frame_length", is::sizes | is::optional)
    .attributes<int64_t>({"onesided"})
    .shape(fourier_shape);

/// A thread takes a whole batch through its passes, within its first cache.
struct NestedLoop {
  static constexpr int64_t batch_numbers = 1024;
  static constexpr bool uses_threads = true;

  explicit NestedLoop(KernelContext& /*context*/) {}

  template <typename Job>
  void operator()(int64_t rows, int64_t columns, const Job& job) const {
    const Job local = job;  // No store can change a copy.
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        local(row, column);
      }
    }
  }
};

TARE_KERNEL(DFT, cpu, FourierKernel<NestedLoop>).types(FloatTypes::values);
TARE_KERNEL(STFT, cpu, FourierKernel<NestedLoop>).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
