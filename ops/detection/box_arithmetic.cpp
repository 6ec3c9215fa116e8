// What the operators of box_arithmetic.h mean. Only passes make them.
#include "ops/detection/box_arithmetic.h"

#include "core/op/schema.h"

namespace tare::internal {
namespace {

Shape anchors_shape(const Node& node, Inputs inputs) {
  int64_t count = 0;
  for (const AnchorGrid& grid : anchor_grids(node, inputs)) {
    count = checked_add(count, Shape{grid.rows, grid.columns, grid.shape_count}.element_count());
  }
  return {count, 4};
}

// Each level has four inputs: its columns, its rows, and the stride of each. `shapes` holds the
// corners of all levels' anchors around a cell, and `shape_counts` says how many each level has.
TARE_SCHEMA = SchemaBuilder("tare.GridAnchors")
                  .since(0)
                  .input("grids", is::sizes | is::repeated)
                  .outputs({DataType::float32})
                  .attributes<Floats>({"shapes"})
                  .attributes<Integers>({"shape_counts"})
                  .shape(anchors_shape);

// Boxes [R, 4] and deltas [R, 4K] give [R, K, 4].
TARE_SCHEMA = SchemaBuilder("tare.DecodeBoxes")
                  .since(0)
                  .input("boxes")
                  .input("deltas")
                  .attributes<Floats>({"weights"})
                  .attributes<float>({"most_growth"})
                  .shape([](const Node& node, Inputs inputs) {
                    const DecodingJob job(node, inputs);
                    return Shape{job.rows, job.classes, 4};
                  });

/// The axis is split into pairs.
Shape clipped_shape(const Node& node, Inputs inputs) {
  const Shape& boxes = inputs[0].shape();
  const int64_t axis = node.required("axis");
  TARE_CHECK(axis >= 0 && axis < boxes.rank() && boxes[static_cast<int>(axis)] % 2 == 0,
             "expected pairs of coordinates along axis {}, but got {}", axis, boxes.to_string());
  const int split = static_cast<int>(axis);
  return concatenate(concatenate(sub_shape(boxes, 0, split), {boxes[split] / 2, 2}),
                     sub_shape(boxes, split + 1, boxes.rank()));
}

TARE_SCHEMA = SchemaBuilder("tare.ClipBoxes")
                  .since(0)
                  .input("boxes")
                  .input("width", is::shape_source)
                  .input("height", is::shape_source)
                  .attributes<int64_t>({"axis"})
                  .shape(clipped_shape);

}  // namespace

std::vector<AnchorGrid> anchor_grids(const Node& node, Inputs inputs) {
  const std::span counts = node.integers("shape_counts");
  const auto shapes = node.attribute<Floats>("shapes", {});
  TARE_CHECK_MODEL(inputs.size() == 4 * counts.size(), "expected four inputs for each level");
  std::vector<AnchorGrid> grids;
  std::span rest(shapes);
  for (size_t level = 0; level < counts.size(); ++level) {
    const auto size = [&](size_t index) { return scalar_as<int32_t>(inputs[4 * level + index]); };
    const int64_t count = counts[level];
    TARE_CHECK_MODEL(
        count >= 0 && count <= AnchorGrid::most_shapes && 4 * count <= std::ssize(rest),
        "it cannot have {} anchors in a cell", count);
    grids.push_back({std::max(size(0), 0), std::max(size(1), 0), size(2), size(3), count});
    std::ranges::copy(rest.first(4 * count), grids.back().shapes.begin());
    rest = rest.subspan(4 * count);
  }
  return grids;
}

DecodingJob::DecodingJob(const Node& node, Inputs inputs)
    : weights(weights_of(node)), most_growth(node.attribute("most_growth", usual_most_growth)) {
  const Shape& boxes = inputs[0].shape();
  const Shape& deltas = inputs[1].shape();
  TARE_CHECK(boxes.rank() == 2 && deltas.rank() == 2 && boxes[1] >= 4 && deltas[1] % 4 == 0 &&
                 (boxes[0] == deltas[0] || boxes[0] == 1 || deltas[0] == 1),
             "expected boxes of shape [R, 4] and deltas of shape [R, 4K], but got {} and {}",
             boxes.to_string(), deltas.to_string());
  rows = boxes[0] == 1 ? deltas[0] : boxes[0];
  classes = deltas[1] / 4;
  box_step = boxes[0] == 1 ? 0 : boxes[1];
  delta_step = deltas[0] == 1 ? 0 : deltas[1];
}

}  // namespace tare::internal
