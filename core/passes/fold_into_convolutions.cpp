// Folds what scales and shifts each channel into the Conv before it. The new weights are recipes.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "core/graph/graph_editor.h"
#include "core/passes/passes.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

constexpr int longest_folded_chain = 8;
/// A whole chain of factors up to this, or down to its inverse, leaves trained weights in range.
constexpr float largest_ordinary_factor = 4096;
/// A plan reads no large weight, so those are examined only if their factors are not ordinary.
constexpr uint64_t largest_examined_weights = 64 * kibibyte;

/// Infinite if one of them is NaN.
template <typename Values>
float largest_magnitude(const Values& values) {
  float largest = 0;
  for (const auto value : values) {
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::abs(static_cast<float>(value)));
  }
  return largest;
}

/// (x - mean) * scale / sqrt(variance + epsilon) + shift. A null part has no effect, and a part
/// with one element serves every channel.
struct ChannelMap {
  ConstantPointer mean;
  ConstantPointer scale;
  ConstantPointer variance;
  ConstantPointer shift;
  double epsilon = 0;

  /// The parts are read one at a time.
  uint64_t loading_bytes() const {
    uint64_t most = 0;
    for (const ConstantPointer& part : {mean, scale, variance, shift}) {
      most = std::max(most, part ? part->loading_bytes() : 0);
    }
    return most;
  }
};

std::vector<double> read_channels(const ConstantPointer& part, int64_t channels, double fallback,
                                  const TensorFactory& memory) {
  std::vector<double> values(channels, fallback);
  if (part) {
    const Tensor tensor = part->load(memory);
    for (int64_t channel = 0; channel < channels; ++channel) {
      values[channel] = elements<float>(tensor)[tensor.element_count() == 1 ? 0 : channel];
    }
  }
  return values;
}

std::vector<double> factors_of(const ChannelMap& map, int64_t channels,
                               const TensorFactory& memory) {
  std::vector<double> factors = read_channels(map.scale, channels, 1, memory);
  const std::vector<double> variances = read_channels(map.variance, channels, 1, memory);
  for (int64_t channel = 0; channel < channels; ++channel) {
    factors[channel] /= std::sqrt(variances[channel] + map.epsilon);
  }
  return factors;
}

std::span<float> filter_of(Tensor& weights, size_t channel) {
  const size_t length = weights.element_count() / weights.shape()[0];
  return {elements<float>(weights) + channel * length, length};
}

/// Whether no weight overflows, and those that underflow are lost beside the largest anyway.
bool stays_in_range(const Constant& weights, const ChannelMap& map, const TensorFactory& memory) {
  const std::vector<double> factors = factors_of(map, weights.shape[0], memory);
  if (const float factor = largest_magnitude(factors);
      weights.byte_count() > largest_examined_weights && factor <= largest_ordinary_factor &&
      factor >= 1 / largest_ordinary_factor) {
    return true;
  }
  Tensor tensor = weights.load(memory);
  std::vector<double> peaks(factors.size());
  for (size_t channel = 0; channel < factors.size(); ++channel) {
    peaks[channel] = double{largest_magnitude(filter_of(tensor, channel))} *
                     static_cast<float>(factors[channel]);
  }
  using Limits = std::numeric_limits<float>;
  const float peak = largest_magnitude(peaks);
  return std::isfinite(peak) && (peak >= Limits::min() / Limits::epsilon() ||
                                 std::ranges::count(peaks, 0) == std::ssize(peaks));
}

ConstantPointer scaled_weights(const ConstantPointer& weights, const ChannelMap& map) {
  const auto load = [weights, map](const TensorFactory& memory) {
    Tensor tensor = weights->load(memory);
    if (tensor.owner().use_count() != 1) {
      tensor = memory.copy(tensor);
    }
    const std::vector<double> factors = factors_of(map, tensor.shape()[0], memory);
    int overflows = 0;
    for (size_t channel = 0; channel < factors.size(); ++channel) {
      const auto factor = static_cast<float>(factors[channel]);
      for (float& weight : filter_of(tensor, channel)) {
        const float scaled = weight * factor;
        overflows |= static_cast<int>(std::isinf(scaled) != std::isinf(weight));
        weight = scaled;
      }
    }
    TARE_CHECK_SUPPORTED(overflows == 0,
                         "its weights overflow when the factor after it is folded into them; "
                         "load it without optimisation (--no-optimize)");
    return tensor;
  };
  return std::make_shared<const Constant>(
      Constant{DataType::float32, weights->shape, load, weights->depth + 1,
               std::max(weights->working_bytes, map.loading_bytes())});
}

ConstantPointer mapped_bias(const ConstantPointer& bias, int64_t channels, const ChannelMap& map) {
  const auto load = [bias, channels, map](const TensorFactory& memory) {
    const std::vector<double> before = read_channels(bias, channels, 0, memory);
    const std::vector<double> means = read_channels(map.mean, channels, 0, memory);
    const std::vector<double> factors = factors_of(map, channels, memory);
    const std::vector<double> shifts = read_channels(map.shift, channels, 0, memory);
    Tensor tensor = memory.make(DataType::float32, {channels});
    for (int64_t at = 0; at < channels; ++at) {
      elements<float>(tensor)[at] =
          static_cast<float>((before[at] - means[at]) * factors[at] + shifts[at]);
    }
    return tensor;
  };
  return std::make_shared<const Constant>(
      Constant{DataType::float32,
               {channels},
               load,
               bias ? bias->depth + 1 : 1,
               std::max(bias ? bias->loading_bytes() : 0, map.loading_bytes())});
}

/// Whether broadcasting `operand` against the Conv's output varies it by channel alone.
bool is_per_channel(const Shape& operand, const Shape& weights) {
  const int channel_axis = operand.rank() - weights.rank() + 1;
  return operand.rank() <= weights.rank() &&
         (operand.element_count() == 1 ||
          (channel_axis >= 0 && operand[channel_axis] == weights[0] &&
           operand.element_count() == weights[0]));
}

/// What `node` does to the Conv's output, which is its input number `side`.
std::optional<ChannelMap> channel_map_of(const Model& model, const Node& node, size_t side,
                                         const Shape& weights) {
  if (node.is("BatchNormalization")) {
    const auto fits = [&](ValueId id) {
      return model.constant(id) && model.constant(id)->shape == Shape{weights[0]};
    };
    if (side != 0 || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), fits)) {
      return std::nullopt;
    }
    return ChannelMap{model.constant(node.inputs[3]), model.constant(node.inputs[1]),
                      model.constant(node.inputs[4]), model.constant(node.inputs[2]),
                      node.attribute("epsilon", 1e-5F)};
  }
  const ConstantPointer operand = model.constant(node.inputs[1 - side]);
  if (!operand || !is_per_channel(operand->shape, weights)) {
    return std::nullopt;
  }
  return node.is("Mul") ? ChannelMap{.scale = operand} : ChannelMap{.shift = operand};
}

bool has_foldable_weights(const Model& model, const Node& conv) {
  const ConstantPointer weights = model.constant(conv.inputs[1]);
  const ConstantPointer bias = model.constant(conv.input(2));
  return weights && weights->type == DataType::float32 && weights->shape.rank() >= 3 &&
         weights->byte_count() > 0 && weights->depth < longest_folded_chain &&
         (conv.input(2) == no_value ||
          (bias && bias->shape == Shape{weights->shape[0]} && bias->depth < longest_folded_chain));
}

bool try_fold(Model& model, GraphEditor& editor, Node& node, size_t side,
              const TensorFactory& memory) {
  Node* conv = editor.sole_producer(node.inputs[side], "Conv");
  if (conv == nullptr || !has_foldable_weights(model, *conv)) {
    return false;
  }
  const ConstantPointer weights = model.constant(conv->inputs[1]);
  const std::optional<ChannelMap> map = channel_map_of(model, node, side, weights->shape);
  if (!map || (map->scale && !stays_in_range(*weights, *map, memory))) {
    return false;
  }
  const ConstantPointer bias = mapped_bias(model.constant(conv->input(2)), weights->shape[0], *map);
  if (const Tensor values = bias->load(memory);
      !std::isfinite(largest_magnitude(values.values<float>()))) {
    return false;
  }
  Node merged = editor.remove(*conv);
  merged.inputs.resize(3, no_value);
  if (map->scale) {
    merged.inputs[1] = model.add_constant(merged.name + ":weights", scaled_weights(weights, *map));
  }
  merged.inputs[2] = model.add_constant(merged.name + ":bias", bias);
  editor.replace(node, std::move(merged));
  return true;
}

}  // namespace

void fold_into_convolutions(Model& model, const TensorFactory& memory) {
  for_each_graph(model.graph, [&](Graph& graph) {
    GraphEditor editor(graph);
    for (Node& node : graph.nodes) {
      if ((node.is("BatchNormalization") || node.is("Mul") || node.is("Add")) &&
          !try_fold(model, editor, node, 0, memory)) {
        try_fold(model, editor, node, 1, memory);
      }
    }
  });
}

}  // namespace tare::internal
