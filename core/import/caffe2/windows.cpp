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
  Attributes attributes;

  explicit Window(const Builder& builder)
      : kernel(spelled(builder, "kernel", 2)),
        strides(spelled(builder, "stride", kernel.size())),
        pads(spelled(builder, "pad", 2 * kernel.size(), {"_t", "_l", "_b", "_r"})),
        legacy(builder.integer_argument("legacy_pad")) {
    TARE_CHECK_MODEL(!kernel.empty(), "it gives no kernel size");
    TARE_CHECK_SUPPORTED(kernel.size() <= 3, "its kernel has {} axes", kernel.size());
    TARE_CHECK_MODEL(legacy >= given && legacy <= as_in_caffe, "legacy_pad is {}", legacy);
    TARE_CHECK_MODEL(pads.empty() || pads.size() == 2 * kernel.size(), "it has {} pads for {} axes",
                     pads.size(), kernel.size());
    if (legacy == as_in_caffe && !pads.empty()) {
      std::copy_n(pads.begin(), kernel.size(), pads.begin() + std::ssize(kernel));
    }
    set("kernel_shape", kernel);
    set("strides", strides);
    if (legacy == given || legacy == as_in_caffe) {
      set("pads", pads);
    }
    if (const Integers dilations = spelled(builder, "dilation", kernel.size());
        std::ranges::any_of(dilations, [](int64_t step) { return step != 1; })) {
      TARE_CHECK_SUPPORTED(builder.node().op == "Conv" && legacy != same,
                           "it cannot have a dilation");
      set("dilations", dilations);
    }
    if (legacy == same) {
      attributes.emplace("auto_pad", std::string("SAME_UPPER"));
    }
  }

  void set(const char* key, const Integers& values) {
    if (!values.empty()) {
      attributes[key] = values;
    }
  }
};

}  // namespace

void translate_convolution(Builder& builder) {
  const bool is_transposed = builder.node().op == "ConvTranspose";
  Window window(builder);
  TARE_CHECK_SUPPORTED(window.legacy < (is_transposed ? same : as_in_caffe),
                       "legacy_pad {} is not supported", window.legacy);
  window.attributes["group"] = builder.integer_argument("group", 1);
  if (is_transposed) {
    window.set("output_padding", spelled(builder, "adj", window.kernel.size()));
  }
  const ValueId weights = builder.channels_first(builder.required_input(1));
  builder.add_on_images(builder.node().op, {builder.required_input(0), weights, builder.input(2)},
                        window.attributes);
}

void translate_pool(Builder& builder) {
  const std::string& op = builder.node().op;
  if (builder.integer_argument("global_pooling") != 0) {
    builder.add_on_images("Global" + op, {builder.required_input(0)}, {});
    return;
  }
  Window window(builder);
  const bool counts_padding =
      op == "AveragePool" && builder.integer_argument("count_include_pad") != 0;
  if (counts_padding) {
    window.attributes["count_include_pad"] = int64_t{1};
  }
  if (window.legacy == as_in_caffe) {
    window.attributes["ceil_mode"] = int64_t{1};
    TARE_CHECK_SUPPORTED(!counts_padding, "count_include_pad is not supported with legacy_pad 3");
    for (size_t axis = 0; axis < std::min(window.strides.size(), window.kernel.size()); ++axis) {
      TARE_CHECK_SUPPORTED(
          window.kernel[axis] >= window.strides[axis] ||
              (!window.pads.empty() && window.pads[axis] > 0),
          "with legacy_pad 3, no padding and a kernel below the stride, a window can miss the "
          "image, and Caffe2's answer is then undefined");
    }
  }
  builder.add_on_images(op, {builder.required_input(0)}, window.attributes);
}

}  // namespace tare::internal::caffe2
