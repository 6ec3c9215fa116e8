#include "core/import/caffe2/translation.h"

#include "core/graph/list_constant.h"
#include "core/import/caffe2/builder.h"

namespace tare::internal::caffe2 {
namespace {

/// Caffe2 registers some operators under several names. "2D" and the like fix no rank.
const std::map<std::string_view, std::string_view> first_names{
    {"AveragePool1D", "AveragePool"},
    {"AveragePool2D", "AveragePool"},
    {"AveragePool3D", "AveragePool"},
    {"Conv1D", "Conv"},
    {"Conv2D", "Conv"},
    {"Conv3D", "Conv"},
    {"DepthConcat", "Concat"},
    {"GenerateProposalsCPP", "GenerateProposals"},
    {"MaxPool1D", "MaxPool"},
    {"MaxPool2D", "MaxPool"},
    {"MaxPool3D", "MaxPool"}};

std::string_view first_name_of(std::string_view op) {
  return first_names.contains(op) ? first_names.at(op) : op;
}

void translate_directly(Builder& builder) {
  builder.add_main(builder.node().op, builder.node().inputs);
}

/// Where a tensor lies is for tare to decide.
void translate_copy(Builder& builder) { builder.add_main("Identity", {builder.required_input(0)}); }

void translate_dropout(Builder& builder) {
  TARE_CHECK_SUPPORTED(builder.integer_argument("is_test") != 0, "it is in training mode");
  TARE_CHECK_SUPPORTED(!builder.node().has_output(1),
                       "its mask is read, which only training makes");
  translate_copy(builder);
}

/// The axis of the first operand at which those of the second start, or -1 if they end together.
int64_t broadcast_axis(const Builder& builder) {
  const int64_t axis = builder.integer_argument("axis", -1);
  const auto letter = builder.argument<std::string>("axis_str", "");
  if (letter.empty()) {
    return axis;
  }
  const auto order = builder.argument<std::string>("order", "NCHW");
  TARE_CHECK_MODEL(axis == -1, "it has both axis and axis_str");
  TARE_CHECK_MODEL(letter.size() == 1 && order.find(letter) != std::string::npos,
                   "axis_str is '{}'; expected a letter of '{}'", letter, order);
  return static_cast<int64_t>(order.find(letter));
}

/// The second operand, under the shape with which NumPy's rule does what `broadcast` asks for.
ValueId broadcast_operand(Builder& builder) {
  const ValueId second = builder.required_input(1);
  const int64_t axis = broadcast_axis(builder);
  // A weight stays one where it can, so that it is folded or fused.
  const ConstantPointer weight = builder.constant(1);
  if (weight && weight->shape.element_count() == 1) {
    return builder.add("Reshape", {second, builder.integers({})});
  }
  return weight && axis == -1 ? second
                              : builder.add(in_domain("BroadcastOperand"),
                                            {second, builder.required_input(0)}, {{"axis", axis}});
}

void translate_binary(Builder& builder) {
  const ValueId second = builder.integer_argument("broadcast") != 0 ? broadcast_operand(builder)
                                                                    : builder.required_input(1);
  builder.add_main(builder.node().op, {builder.required_input(0), second});
}

/// Unlike ONNX's Sum, it takes integers.
void translate_sum(Builder& builder) {
  const std::vector<ValueId>& terms = builder.node().inputs;
  if (terms.size() < 2) {
    translate_copy(builder);
    return;
  }
  ValueId sum = terms.front();
  for (size_t index = 1; index + 1 < terms.size(); ++index) {
    sum = builder.add("Add", {sum, terms[index]});
  }
  builder.add_main("Add", {sum, terms.back()});
}

void translate_fully_connected(Builder& builder) {
  const int64_t axis = builder.integer_argument("axis", 1);
  const ValueId rows = builder.add("Flatten", {builder.required_input(0)}, {{"axis", axis}});
  const ValueId weights = builder.add("Flatten", {builder.required_input(1)},
                                      {{"axis", builder.integer_argument("axis_w", 1)}});
  Node& product = builder.add_main("Gemm", {rows, weights, builder.required_input(2)},
                                   {{"transB", int64_t{1}}});
  if (axis != 1) {
    const ValueId flat = product.outputs[0] = builder.new_value("flat");
    const ValueId leading = builder.add("Shape", {builder.required_input(0)}, {{"end", axis}});
    const ValueId last = builder.add("Shape", {flat}, {{"start", int64_t{1}}});
    const ValueId shape = builder.add("Concat", {leading, last}, {{"axis", int64_t{0}}});
    builder.give(0, builder.add("Reshape", {flat, shape}, {{"allowzero", int64_t{1}}}));
  }
}

/// Caffe2 takes a value for each channel in any shape, such as [1, C, 1, 1].
ValueId per_channel(Builder& builder, size_t index) {
  const ValueId values = builder.required_input(index);
  const ConstantPointer weight = builder.constant(index);
  return weight && weight->shape.rank() == 1
             ? values
             : builder.add("Reshape", {values, builder.integers({-1})});
}

void translate_batch_norm(Builder& builder) {
  TARE_CHECK_SUPPORTED(builder.integer_argument("is_test") != 0, "it is in training mode");
  builder.add_on_images("BatchNormalization",
                        {builder.required_input(0), per_channel(builder, 1),
                         per_channel(builder, 2), per_channel(builder, 3), per_channel(builder, 4)},
                        builder.node().only({"epsilon"}));
}

/// As a batch norm, which works at any rank and folds into a convolution.
void translate_affine_channel(Builder& builder) {
  const ValueId scale = per_channel(builder, 1);
  const ValueId channels = builder.add("Shape", {scale});
  const auto filled = [&](float value) {
    return builder.add("ConstantOfShape", {channels},
                       {{"value", list_constant(Floats{value}, {1})}});
  };
  builder.add_on_images(
      "BatchNormalization",
      {builder.required_input(0), scale, per_channel(builder, 2), filled(0), filled(1)},
      {{"epsilon", 0.0F}});
}

void translate_softmax(Builder& builder) {
  // Until opset 13, ONNX's Softmax also took all the axes from `axis` on.
  builder
      .add_main("Softmax", {builder.required_input(0)},
                {{"axis", builder.integer_argument("axis", 1)}})
      .opset = 11;
}

void translate_concat(Builder& builder) {
  // NHWC means axis 3 here, whatever the rank.
  const int64_t axis = builder.integer_argument("axis", builder.is_channels_last() ? 3 : 1);
  std::vector<ValueId> parts = builder.node().inputs;
  if (builder.has_argument("axis") && builder.integer_argument("add_axis") != 0) {
    std::ranges::transform(parts, parts.begin(), [&](ValueId part) {
      return builder.add("Unsqueeze", {part, builder.integers({axis})});
    });
  }
  builder.add_main("Concat", parts, {{"axis", axis}});
  if (builder.node().has_output(1)) {
    std::ranges::transform(parts, parts.begin(), [&](ValueId part) {
      return builder.add("Gather", {builder.add("Shape", {part}), builder.integers({axis})});
    });
    const ValueId sizes = builder.add("Concat", parts, {{"axis", int64_t{0}}});
    builder.give(1, builder.cast(sizes, DataType::int32));
  }
}

void translate_reshape(Builder& builder) {
  const ValueId given = builder.input(1);
  builder.add_main(
      "Reshape",
      {builder.required_input(0),
       given != no_value ? given : builder.integers(builder.argument("shape", Integers()))});
  if (builder.node().has_output(1)) {
    const ValueId old = builder.add("Shape", {builder.required_input(0)});
    builder.give(1, given != no_value ? builder.add("CastLike", {old, given}) : old);
  }
}

void translate_resize(Builder& builder) {
  const ValueId scales = builder.has(1)
                             ? builder.add("Concat", {builder.floats({1, 1}), builder.input(1)},
                                           {{"axis", int64_t{0}}})
                             : builder.floats({1, 1, builder.argument("height_scale", 1.0F),
                                               builder.argument("width_scale", 1.0F)});
  builder.add_on_images("Resize", {builder.required_input(0), no_value, scales},
                        {{"mode", "nearest"},
                         {"coordinate_transformation_mode", "asymmetric"},
                         {"nearest_mode", "floor"}});
}

/// With all of the operator's inputs and outputs.
void keep(Builder& builder, std::initializer_list<std::string_view> arguments) {
  TARE_CHECK_SUPPORTED(builder.integer_argument("rotated") == 0, "rotated boxes are not supported");
  builder
      .add_main(in_domain(first_name_of(builder.node().op)), builder.node().inputs,
                builder.node().only(arguments))
      .outputs = builder.node().outputs;
}

void translate_proposals(Builder& builder) {
  builder.required_input(3);
  const ConstantPointer anchors = builder.constant(3);
  TARE_CHECK_SUPPORTED(!anchors || anchors->shape.rank() != 2 || anchors->shape[1] != 5,
                       "its anchors have five columns: rotated boxes are not supported");
  keep(builder, {"spatial_scale", "pre_nms_topN", "post_nms_topN", "nms_thresh", "min_size",
                 "legacy_plus_one"});
}

void translate_collect_and_distribute(Builder& builder) {
  const Node& source = builder.node();
  const bool collects = source.op != "DistributeFpnProposals";
  ValueId regions = builder.required_input(0);
  if (collects) {
    Node& collect = builder.add_main(
        in_domain("CollectRpnProposals"), source.inputs,
        builder.node().only({"rpn_min_level", "rpn_max_level", "rpn_post_nms_topN"}));
    regions = collect.outputs[0] =
        source.has_output(0) ? source.outputs[0] : builder.new_value("rois");
  }
  if (source.op != "CollectRpnProposals") {
    builder
        .add_main(in_domain("DistributeFpnProposals"), {regions},
                  builder.node().only({"roi_canonical_level", "roi_canonical_scale",
                                       "roi_min_level", "roi_max_level", "legacy_plus_one"}))
        .outputs.assign(source.outputs.begin() + (collects ? 1 : 0), source.outputs.end());
  }
}

void translate_roi_align(Builder& builder) {
  const std::vector parts{builder.new_value("boxes"), builder.new_value("images")};
  builder.add_main(in_domain("SplitRegions"), {builder.required_input(1)}).outputs = parts;
  builder.add_on_images(
      "RoiAlign", {builder.required_input(0), parts[0], parts[1]},
      {{"spatial_scale", builder.argument("spatial_scale", 1.0F)},
       {"output_height", builder.integer_argument("pooled_h", 1)},
       {"output_width", builder.integer_argument("pooled_w", 1)},
       {"sampling_ratio", std::max<int64_t>(builder.integer_argument("sampling_ratio"), 0)},
       {"coordinate_transformation_mode",
        builder.integer_argument("aligned") != 0 ? "half_pixel" : "output_half_pixel"}});
}

void translate_limit(Builder& builder) {
  TARE_CHECK_SUPPORTED(builder.integer_argument("soft_nms_enabled") == 0,
                       "soft suppression is not supported");
  keep(builder, {"score_thresh", "nms", "detections_per_im", "cls_agnostic_bbox_reg",
                 "input_boxes_include_bg_cls", "output_classes_include_bg_cls", "legacy_plus_one"});
}

void translate_transpose(Builder& builder) {
  const Integers order = builder.argument("axes", Integers());
  builder.add_main("Transpose", {builder.required_input(0)},
                   order.empty() ? Attributes() : Attributes{{"perm", order}});
}

const std::map<std::string_view, void (*)(Builder&)> translations{
    {"Add", translate_binary},
    {"AffineChannel", translate_affine_channel},
    {"AliasWithName", translate_copy},
    {"AveragePool", translate_pool},
    {"BBoxTransform", [](Builder& b) { keep(b, {"weights", "apply_scale", "legacy_plus_one"}); }},
    {"BatchPermutation",
     [](Builder& b) { b.add_main("Gather", {b.required_input(0), b.required_input(1)}); }},
    {"BoxWithNMSLimit", translate_limit},
    {"CollectAndDistributeFpnRpnProposals", translate_collect_and_distribute},
    {"CollectRpnProposals", translate_collect_and_distribute},
    {"Concat", translate_concat},
    {"Conv", translate_convolution},
    {"ConvTranspose", translate_transposed_convolution},
    {"Copy", translate_copy},
    {"CopyCPUToGPU", translate_copy},
    {"CopyFromCPUInput", translate_copy},
    {"CopyGPUToCPU", translate_copy},
    {"DistributeFpnProposals", translate_collect_and_distribute},
    {"Div", translate_binary},
    {"Dropout", translate_dropout},
    {"EnsureCPUOutput", translate_copy},
    {"FC", translate_fully_connected},
    {"Flatten",
     [](Builder& b) { b.add_main("Flatten", {b.required_input(0)}, b.node().only({"axis"})); }},
    {"GenerateProposals", translate_proposals},
    {"LeakyRelu",
     [](Builder& b) { b.add_main("LeakyRelu", {b.required_input(0)}, b.node().only({"alpha"})); }},
    {"MaxPool", translate_pool},
    {"Mul", translate_binary},
    {"NCHW2NHWC", [](Builder& b) { keep(b, {}); }},
    {"NHWC2NCHW", [](Builder& b) { keep(b, {}); }},
    {"Relu", translate_directly},
    {"Reshape", translate_reshape},
    {"ResizeNearest", translate_resize},
    {"RoIAlign", translate_roi_align},
    {"Sigmoid", translate_directly},
    {"Softmax", translate_softmax},
    {"SpatialBN", translate_batch_norm},
    {"StopGradient", translate_copy},
    {"Sub", translate_binary},
    {"Sum", translate_sum},
    {"Tanh", translate_directly},
    {"Transpose", translate_transpose}};

}  // namespace

void translate(const Node& source, Model& model, Graph& graph) {
  TARE_CHECK_SUPPORTED(source.op != "RoIAlignRotated", "rotated boxes are not supported");
  const auto found = translations.find(first_name_of(source.op));
  if (found == translations.end()) {
    Node& kept = graph.nodes.emplace_back(source);
    kept.op = in_domain(source.op);
    kept.opset = 1;
    return;
  }
  TARE_CHECK_MODEL(!source.outputs.empty(), "it has no output");
  TARE_CHECK_MODEL(std::ranges::count(source.inputs, no_value) == 0, "an input is left out");
  Builder builder(model, source);
  found->second(builder);
  std::move(builder).append_to(graph);
}

}  // namespace tare::internal::caffe2
