// Caffe2's convolutions and pools, whose windows have three spellings and four kinds of padding.
#include "core/import/caffe2/builder.h"

namespace tare::internal::caffe2 {
namespace {

enum LegacyPad : uint8_t { given, valid, same, as_in_caffe };

/// As Caffe2 reads a list such as "kernels": "kernel" fills it up or cuts it to `count` entries.
/// Without that, "kernel_h" and "kernel_w" are appended, if both are there.
Integers spelled(const Builder& builder, const std::string& stem, size_t count,
                 std::initializer_list<const char*> suffixes = {"_h", "_w"}) {
  Integers list = builder.argument(stem + "s", Integers());
  const auto is_given = [&](const char* suffix) { return builder.has_argument(stem + suffix); };
  if (builder.has_argument(stem)) {
    list.resize(count, builder.integer_argument(stem));
  } else if (std::ranges::all_of(suffixes, is_given)) {
    for (const char* suffix : suffixes) {
      list.push_back(builder.integer_argument(stem + suffix));
    }
  }
  return list;
}

struct Window {
  Integers kernel;
  Integers strides;
  Integers pads;
  int64_t legacy;

  explicit Window(const Builder& builder)
      : kernel(spelled(builder, "kernel", builder.node().op.ends_with("1D") ? 1 : 2)),
        strides(spelled(builder, "stride", kernel.size())),
        pads(spelled(builder, "pad", 2 * kernel.size(), {"_t", "_l", "_b", "_r"})),
        legacy(builder.integer_argument("legacy_pad")) {
    TARE_CHECK_MODEL(!kernel.empty(), "it gives no kernel size");
    TARE_CHECK_SUPPORTED(kernel.size() <= 3, "its kernel has {} axes", kernel.size());
    TARE_CHECK_MODEL(legacy >= given && legacy <= as_in_caffe, "legacy_pad is {}", legacy);
    strides.resize(strides.empty() ? kernel.size() : strides.size(), 1);
    pads.resize(pads.empty() ? 2 * kernel.size() : pads.size());
    TARE_CHECK_MODEL(strides.size() == kernel.size() && pads.size() == 2 * kernel.size(),
                     "it has {} strides and {} pads for {} axes", strides.size(), pads.size(),
                     kernel.size());
    TARE_CHECK_MODEL((legacy != valid && legacy != same) ||
                         std::ranges::all_of(pads, [](int64_t pad) { return pad == 0; }),
                     "it has both pads and legacy_pad {}", legacy);
    if (legacy == as_in_caffe) {
      std::copy_n(pads.begin(), kernel.size(), pads.begin() + std::ssize(kernel));
    }
  }

  Attributes attributes() const {
    return {{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}};
  }
};

/// Empty if they are all 1.
Integers dilations_of(const Builder& builder, const Window& window) {
  const Integers dilations = spelled(builder, "dilation", window.kernel.size());
  return std::ranges::all_of(dilations, [](int64_t step) { return step == 1; }) ? Integers()
                                                                                : dilations;
}

/// Where the stride passes the kernel, SAME can need a negative padding. ONNX takes 0 for that.
/// Caffe2 puts half of it in front, rounded toward zero, so those pixels are cut off here.
ValueId without_skipped_pixels(Builder& builder, const Window& window, ValueId images) {
  for (size_t index = 0; index < window.kernel.size(); ++index) {
    const int64_t kernel = window.kernel[index];
    const int64_t stride = window.strides[index];
    if (kernel < 1 || stride <= kernel || stride - kernel < 2) {
      continue;
    }
    const auto with = [&](const char* op, ValueId left, int64_t right) {
      return builder.add(op, {left, builder.integers({right})});
    };
    const int64_t axis = static_cast<int64_t>(index) + (builder.is_channels_last() ? 1 : 2);
    const ValueId size = with("Gather", builder.add("Shape", {images}), axis);
    const ValueId spare = with("Sub", with("Mod", with("Sub", size, 1), stride), kernel - 1);
    const ValueId skipped = with("Div", with("Max", spare, 0), 2);
    images = builder.add("Slice", {images, skipped, size, builder.integers({axis})});
  }
  return images;
}

/// Adds a Conv or a pool.
void slide(Builder& builder, std::string op, const Window& window, std::vector<ValueId> inputs,
           Attributes attributes) {
  if (window.legacy == same) {
    attributes["auto_pad"] = std::string("SAME_UPPER");
    inputs[0] = without_skipped_pixels(builder, window, inputs[0]);
  }
  builder.add_on_images(std::move(op), std::move(inputs), std::move(attributes));
}

Attributes convolution_attributes(const Builder& builder, const Window& window) {
  TARE_CHECK_SUPPORTED(window.legacy != as_in_caffe, "legacy_pad 3 is not supported");
  Attributes attributes = window.attributes();
  attributes["group"] = builder.integer_argument("group", 1);
  return attributes;
}

std::vector<ValueId> convolution_inputs(Builder& builder) {
  return {builder.required_input(0), builder.channels_first(builder.required_input(1)),
          builder.input(2)};
}

void expect_windows_to_meet_the_image(const Window& window) {
  const size_t axes = window.kernel.size();
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t kernel = window.kernel[axis];
    const int64_t pad = std::max(window.pads[axis], window.pads[axes + axis]);
    TARE_CHECK_MODEL(pad < kernel, "its kernel of {} is no larger than its pad of {}", kernel, pad);
    TARE_CHECK_SUPPORTED(
        window.legacy != as_in_caffe || kernel >= window.strides[axis] || pad > 0,
        "with legacy_pad 3, no padding and a kernel below the stride, a window can miss the "
        "image, and Caffe2's answer is then undefined");
  }
}

}  // namespace

void translate_convolution(Builder& builder) {
  TARE_CHECK_SUPPORTED(builder.integer_argument("global_pooling") == 0,
                       "global_pooling is not supported in a convolution");
  const Window window(builder);
  Attributes attributes = convolution_attributes(builder, window);
  if (const Integers dilations = dilations_of(builder, window); !dilations.empty()) {
    TARE_CHECK_MODEL(window.legacy != same, "with legacy_pad 2 it cannot have a dilation");
    attributes["dilations"] = dilations;
  }
  slide(builder, "Conv", window, convolution_inputs(builder), attributes);
}

/// It has no dilation, and pads nothing for either VALID or SAME.
void translate_transposed_convolution(Builder& builder) {
  const Window window(builder);
  Attributes attributes = convolution_attributes(builder, window);
  if (const Integers extra = spelled(builder, "adj", window.kernel.size()); !extra.empty()) {
    TARE_CHECK_MODEL(
        std::ranges::equal(extra, window.strides, std::less()),
        "expected an adj below the stride on each axis; Caffe2's answer is otherwise undefined");
    attributes["output_padding"] = extra;
  }
  builder.add_on_images("ConvTranspose", convolution_inputs(builder), attributes);
}

void translate_pool(Builder& builder) {
  const std::string op = builder.node().op.starts_with("Max") ? "MaxPool" : "AveragePool";
  if (builder.integer_argument("global_pooling") != 0) {
    builder.add_on_images("Global" + op, {builder.required_input(0)}, {});
    return;
  }
  const Window window(builder);
  TARE_CHECK_MODEL(dilations_of(builder, window).empty(), "it cannot have a dilation");
  expect_windows_to_meet_the_image(window);
  Attributes attributes = window.attributes();
  if (op == "AveragePool" && builder.integer_argument("count_include_pad") != 0) {
    TARE_CHECK_SUPPORTED(window.legacy != as_in_caffe,
                         "count_include_pad is not supported with legacy_pad 3");
    attributes["count_include_pad"] = int64_t{1};
  }
  if (window.legacy == as_in_caffe) {
    attributes["ceil_mode"] = int64_t{1};
  }
  slide(builder, op, window, {builder.required_input(0)}, attributes);
}

}  // namespace tare::internal::caffe2
