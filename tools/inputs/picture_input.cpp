#include "tools/inputs/picture_input.h"

#include <algorithm>
#include <cmath>

#include "core/passes/evaluator.h"

namespace tare::internal {
namespace {

struct Arrangement {
  Shape shape;
  int64_t channels = 3;
  bool channels_last = false;
};

Arrangement arrange(const Port& port, int64_t height, int64_t width) {
  const std::vector<Dimension> declared = port.shape.value_or(std::vector<Dimension>(4));
  const size_t rank = declared.size();
  TARE_CHECK(rank >= 2 && rank <= 4, "input '{}': expected {}, but got a picture", port.name,
             describe(port));
  const auto holds_channels = [&](size_t axis) {
    return declared[axis].size == 3 || declared[axis].size == 1;
  };
  Arrangement result{.shape = rank == 4 ? Shape{1} : Shape(), .channels = 1};
  if (rank > 2) {
    result.channels_last = holds_channels(rank - 1) && declared[rank - 3].size != 3;
    result.channels = declared[result.channels_last ? rank - 1 : rank - 3].size == 1 ? 1 : 3;
  }
  if (rank > 2 && !result.channels_last) {
    result.shape.push_back(result.channels);
  }
  for (const int64_t size : {height, width}) {
    const std::optional<int64_t> fixed = declared[result.shape.rank()].size;
    TARE_CHECK(fixed.value_or(size) == size,
               "input '{}': expected {}, but got a picture of {}x{}; try --resize HEIGHTxWIDTH",
               port.name, describe(port), height, width);
    result.shape.push_back(size);
  }
  if (result.channels_last) {
    result.shape.push_back(result.channels);
  }
  return result;
}

std::array<float, 3> for_each_channel(const std::vector<float>& given, int64_t channels,
                                      const char* flag, float fallback) {
  TARE_CHECK(given.size() <= 1 || std::ssize(given) == channels,
             "{} has {} values; expected one, or one for each of the {} channels", flag,
             given.size(), channels);
  std::array<float, 3> values{};
  values.fill(given.empty() ? fallback : given.front());
  std::ranges::copy(given, values.begin());
  return values;
}

}  // namespace

Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width,
                      const TensorFactory& memory) {
  Model model;
  const ValueId pixels = model.add_value({.type = DataType::float32});
  Evaluator resize(
      model, {.name = "--resize",
              .op = "Resize",
              .opset = 18,
              .inputs = {pixels, no_value, no_value, model.add_value({.type = DataType::int64})},
              .outputs = {model.add_value({.type = DataType::float32})},
              .attributes = {
                  {"mode", "linear"}, {"antialias", int64_t{1}}, {"exclude_outside", int64_t{1}}}});
  Tensor wide = memory.make(DataType::float32, picture.shape());
  std::ranges::copy(picture.values<uint8_t>(), elements<float>(wide));
  std::array<int64_t, 3> sizes{height, width, 3};
  wide = resize.run({wide, {}, {}, Tensor(DataType::int64, {3}, sizes.data())}, memory).front();
  Tensor resized = memory.make(DataType::uint8, wide.shape());
  std::ranges::transform(wide.values<float>(), elements<uint8_t>(resized),
                         [](float level) { return convert<uint8_t>(std::round(level)); });
  return resized;
}

Tensor picture_to_input(const Tensor& picture, const Port& port, const PictureArguments& arguments,
                        const TensorFactory& memory) {
  const bool keeps_bytes = port.type == DataType::uint8;
  TARE_CHECK(keeps_bytes || name_of(port.type).find("float") != std::string_view::npos,
             "input '{}': expected {}, but got a picture", port.name, describe(port));
  TARE_CHECK(!keeps_bytes || (arguments.mean.empty() && arguments.deviation.empty()),
             "input '{}' takes bytes, so --mean and --std do not apply", port.name);
  const Arrangement layout = arrange(port, picture.shape()[0], picture.shape()[1]);
  const std::array mean = for_each_channel(arguments.mean, layout.channels, "--mean", 0);
  const std::array deviation = for_each_channel(arguments.deviation, layout.channels, "--std", 1);
  TARE_CHECK(std::ranges::count(deviation, 0) == 0, "--std must not be 0");

  const int64_t pixels = picture.element_count() / 3;
  Tensor tensor = memory.make(port.type, layout.shape);
  FloatTypes::With<Float16, BFloat16, uint8_t>::visit(port.type, [&]<typename T>() {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const uint8_t* rgb = elements<uint8_t>(picture) + 3 * pixel;
      for (int64_t channel = 0; channel < layout.channels; ++channel) {
        // Grey is the luma of ITU-R BT.601.
        const int level = layout.channels == 1
                              ? (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000
                              : rgb[arguments.bgr ? 2 - channel : channel];
        const float value =
            (static_cast<float>(level) / (keeps_bytes ? 1.0F : 255.0F) - mean[channel]) /
            deviation[channel];
        elements<T>(tensor)[layout.channels_last ? pixel * layout.channels + channel
                                                 : channel * pixels + pixel] = convert<T>(value);
      }
    }
  });
  return tensor;
}

Tensor picture_to_detectron_data(const Tensor& picture, int64_t divisor,
                                 const PictureArguments& arguments, const TensorFactory& memory) {
  const std::array mean = for_each_channel(arguments.mean, 3, "--mean", 0);
  const std::array deviation = for_each_channel(arguments.deviation, 3, "--std", 1);
  TARE_CHECK(std::ranges::count(deviation, 0) == 0, "--std must not be 0");
  const int64_t height = round_up(picture.shape()[0], divisor);
  const int64_t width = round_up(picture.shape()[1], divisor);
  Tensor data = memory.make(DataType::float32, {1, 3, height, width});
  std::ranges::fill(data.values<float>(), 0);
  const auto* level = elements<uint8_t>(picture);
  for (int64_t y = 0; y < picture.shape()[0]; ++y) {
    for (int64_t x = 0; x < picture.shape()[1]; ++x) {
      for (int64_t channel = 2; channel >= 0; --channel) {
        elements<float>(data)[(channel * height + y) * width + x] =
            (static_cast<float>(*level++) - mean[channel]) / deviation[channel];
      }
    }
  }
  return data;
}

}  // namespace tare::internal
