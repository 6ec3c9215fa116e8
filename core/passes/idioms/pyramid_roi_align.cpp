// RoiAlign over the levels of a feature pyramid. Exporters deal the regions out to the levels, pool
// each share, and put the results back in order, so data decides every shape in between.
#include <utility>

#include "core/graph/list_constant.h"
#include "core/passes/idioms/idiom.h"
#include "core/passes/idioms/spellings.h"

namespace tare::internal::idioms {
namespace {

std::string pooled_name(size_t level) { return "pooled " + std::to_string(level); }

/// One level's node. `pyramid_of` looks at its attributes.
Pattern level_roi_align(size_t level, const Pattern& boxes, const Pattern& images) {
  return op("RoiAlign", {any({}), boxes, images})
      .where([](const Node&) { return true; })
      .named(pooled_name(level));
}

/// With its first three inputs left out. Empty unless the levels differ only in their scales.
std::optional<Node> pyramid_of(const Match& match, size_t levels) {
  const auto shared_attributes = [&](size_t level) {
    Attributes attributes = match.node(pooled_name(level)).attributes;
    attributes.erase("spatial_scale");
    return attributes;
  };
  Node pyramid{.op = "tare.PyramidRoiAlign",
               .opset = match.node(pooled_name(0)).opset,
               .inputs = {no_value, no_value, no_value},
               .attributes = shared_attributes(0)};
  Floats scales;
  for (size_t level = 0; level < levels; ++level) {
    const Node& node = match.node(pooled_name(level));
    if (node.opset != pyramid.opset || shared_attributes(level) != pyramid.attributes) {
      return std::nullopt;
    }
    pyramid.inputs.push_back(node.inputs[0]);
    scales.push_back(node.attribute("spatial_scale", 1.0F));
  }
  pyramid.attributes["spatial_scales"] = scales;
  return pyramid;
}

/// Gives the value that the new node makes.
ValueId add_step(Match& match, std::vector<Node>& nodes, Node node, std::string_view role) {
  Model& model = match.model();
  const std::string name = model.values[node.inputs[0]].name + ":" + std::string(role);
  node.outputs = {model.add_value({.name = name})};
  return nodes.emplace_back(std::move(node)).outputs[0];
}

/// `result.scatter(0, places.view(-1, 1, 1, 1).expand(...), roi_align(x, rois[places]))`.
Pattern scattered_level(size_t level) {
  const Pattern places =
      places_of(op("Equal", {any("levels"), number(static_cast<double>(level))}));
  const Pattern rois = gather(any("rois"), places);
  const Pattern pooled = level_roi_align(level, gather(rois, integers({1, 2, 3, 4}), 1),
                                         cast(select(rois, 1, 0), DataType::int64));
  const Pattern column = reshape(places, integers({-1, 1, 1, 1}));
  const Pattern sizes = list(
      {size_along(column, 0), size_along(pooled, 1), size_along(pooled, 2), size_along(pooled, 3)});
  return op("ScatterElements", {any({}), expand(column, sizes), pooled})
      .with_default("axis", 0)
      .with_default("reduction", "none");
}

/// Sets the pyramid's boxes and images, from rows that have the image's number in front.
void split_rois(Match& match, std::vector<Node>& nodes, Node& pyramid) {
  const Pattern first_column = slice(any("boxes"), 1, number(0), number(1));
  if (match.extend(concat({zeros(op("Shape", {first_column})), any("boxes")}, 1), match["rois"])) {
    pyramid.inputs[0] = match["boxes"];  // There is one image.
    return;
  }
  const auto columns = [&](const Integers& which, const Shape& shape, std::string_view role) {
    const ValueId indices =
        match.model().add_constant(std::string(role), list_constant(which, shape));
    return add_step(match, nodes,
                    {.op = "Gather", .inputs = {match["rois"], indices}, .attributes{{"axis", 1}}},
                    role);
  };
  pyramid.inputs[0] = columns({1, 2, 3, 4}, {4}, "boxes");
  pyramid.inputs[1] = add_step(match, nodes,
                               {.op = "Cast",
                                .inputs = {columns({0}, {}, "images")},
                                .attributes{{"to", static_cast<int64_t>(DataType::int64)}}},
                               "int64");
}

}  // namespace

std::vector<Node> torchvision_pyramid(Match& match, ValueId result) {
  constexpr size_t most_levels = 8;
  const Pattern scatter = op("ScatterElements", {}).and_more().ignoring({"axis", "reduction"});
  std::vector<ValueId> scattered;
  ValueId start = result;
  while (scattered.size() < most_levels && match.extend(scatter, start)) {
    const Node& node = *match.editor().producer(start);
    if (match.editor().producer(node.inputs[2], "RoiAlign") == nullptr) {
      return {};
    }
    scattered.insert(scattered.begin(), std::exchange(start, node.inputs[0]));
  }
  for (size_t level = 0; level < scattered.size(); ++level) {
    if (!match.extend(scattered_level(level), scattered[level])) {
      return {};
    }
  }
  const Pattern first = any(pooled_name(0));
  const Pattern sizes = list({size_along(any("levels"), 0), size_along(first, 1),
                              size_along(first, 2), size_along(first, 3)});
  std::optional<Node> pyramid = !scattered.empty() && match.extend(zeros(sizes), start)
                                    ? pyramid_of(match, scattered.size())
                                    : std::nullopt;
  if (!pyramid) {
    return {};
  }
  std::vector<Node> nodes;
  split_rois(match, nodes, *pyramid);
  pyramid->inputs[2] = match["levels"];
  nodes.push_back(std::move(*pyramid));
  return nodes;
}

// The importer has made BatchPermutation a Gather, and each RoIAlign a SplitRegions and a RoiAlign.
std::vector<Node> caffe2_pyramid(Match& match, ValueId result) {
  constexpr std::string_view distribute = "org.pytorch._caffe2.DistributeFpnProposals";
  constexpr std::string_view split = "org.pytorch._caffe2.SplitRegions";
  const ValueId order = match.editor().producer(result)->inputs[1];
  const Node* dealer = match.editor().producer(order, distribute);
  if (dealer == nullptr || order != dealer->outputs.back()) {
    return {};
  }
  const size_t levels = dealer->outputs.size() - 1;
  const Pattern dealt =
      op(distribute, {any("rois")}).where([=](const Node& node) { return &node == dealer; });
  std::vector<Pattern> pooled;
  for (size_t level = 0; level < levels; ++level) {
    const Pattern share = op(split, {dealt.output(level)});
    pooled.push_back(level_roi_align(level, share, share.output(1)));
  }
  std::optional<Node> pyramid =
      match.extend(gather(concat(pooled, 0), dealt.output(levels)), result)
          ? pyramid_of(match, levels)
          : std::nullopt;
  if (!pyramid) {
    return {};
  }
  std::vector<Node> nodes;
  pyramid->inputs[2] = add_step(
      match, nodes,
      {.op = "tare.RegionLevels", .inputs = {match["rois"]}, .attributes = dealer->attributes},
      "levels");
  pyramid->inputs[0] =
      add_step(match, nodes, {.op = std::string(split), .inputs = {match["rois"]}}, "boxes");
  pyramid->inputs[1] =
      match.model().add_value({.name = match.model().values[match["rois"]].name + ":images"});
  nodes.back().outputs.push_back(pyramid->inputs[1]);
  nodes.push_back(std::move(*pyramid));
  return nodes;
}

}  // namespace tare::internal::idioms
