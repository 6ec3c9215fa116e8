// Anchors, and decoding and clipping boxes: operators that stand for what torchvision's export
// spells out. Each rounds as those nodes do, and has one kernel for every device.
#pragma once

#include "core/op/kernel.h"
#include "core/tensor/axes.h"
#include "ops/detection/corners.h"
#include "ops/elementwise/expression.h"

namespace tare::internal {

/// One level's anchors: each of `shapes` at each cell of a grid.
struct AnchorGrid {
  static constexpr int64_t most_shapes = 32;

  int64_t columns = 0;
  int64_t rows = 0;
  int32_t column_stride = 0;
  int32_t row_stride = 0;
  int64_t shape_count = 0;
  std::array<float, 4 * most_shapes> shapes{};

  constexpr int64_t count() const { return rows * columns * shape_count; }
};

std::vector<AnchorGrid> anchor_grids(const Node& node, Inputs inputs);

template <typename On>
class GridAnchors final : public Kernel {
 public:
  explicit GridAnchors(const Node& node) : node_(node) {}

  struct Place {
    AnchorGrid grid;
    float* output;

    constexpr void operator()(int64_t at) const {
      const int64_t cell = at / grid.shape_count;
      const auto x = static_cast<float>(
          wrapping_multiply(static_cast<int32_t>(cell % grid.columns), grid.column_stride));
      const auto y = static_cast<float>(
          wrapping_multiply(static_cast<int32_t>(cell / grid.columns), grid.row_stride));
      Corners::read(&grid.shapes[at % grid.shape_count * 4]).shifted(x, y).write(output + 4 * at);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[grids = anchor_grids(node_, shapes.inputs())](KernelContext& context) {
      float* output = elements<float>(context.output(0));
      for (const AnchorGrid& grid : grids) {
        On(context).for_each(grid.count(), 8, Place{grid, output});
        output += 4 * grid.count();
      }
    }};
  }

 private:
  const Node& node_;
};

/// The constructor checks the shapes.
struct DecodingJob {
  int64_t rows = 0;
  int64_t classes = 0;
  /// From one row to the next; 0 if a single row serves all.
  int64_t box_step = 0;
  int64_t delta_step = 0;
  std::array<float, 4> weights{};
  float most_growth = 0;

  DecodingJob(const Node& node, Inputs inputs);
};

template <typename On>
class DecodeBoxes final : public Kernel {
 public:
  explicit DecodeBoxes(const Node& node) : node_(node) {}

  struct Decode {
    DecodingJob job;
    const float* boxes;
    const float* deltas;
    float* output;

    constexpr void operator()(int64_t at) const {
      const int64_t row = job.classes == 1 ? at : at / job.classes;
      const float* delta = deltas + row * job.delta_step + 4 * (at - row * job.classes);
      Corners::read(boxes + row * job.box_step)
          .moved(weighted(delta, job.weights), 0, job.most_growth)
          .write(output + 4 * at);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[job = DecodingJob(node_, shapes.inputs())](KernelContext& context) {
      On(context).for_each(
          job.rows * job.classes, 32,
          Decode{job, elements<float>(context.input(0)), elements<float>(context.input(1)),
                 elements<float>(context.output(0))});
    }};
  }

 private:
  const Node& node_;
};

template <typename On>
class ClipBoxes final : public Kernel {
 public:
  explicit ClipBoxes(const Node& node) : axis_(static_cast<int>(node.required("axis"))) {}

  /// Along the axis, x and y take turns. `inner` is the number of elements in a turn.
  struct Clip {
    int64_t inner;
    float width;
    float height;
    const float* input = nullptr;
    float* output = nullptr;

    constexpr void operator()(int64_t pair) const {
      const int64_t x = inner == 1 ? 2 * pair : 2 * pair - pair % inner;
      output[x] = smaller(larger(input[x], 0.0F), width);
      output[x + inner] = smaller(larger(input[x + inner], 0.0F), height);
    }
  };

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Clip bound{AxisSplit(shapes.input(0).shape(), axis_).inner,
                     scalar_as<float>(shapes.input(1)), scalar_as<float>(shapes.input(2))};
    return {[bound](KernelContext& context) {
      Clip clip = bound;
      clip.input = elements<float>(context.input(0));
      clip.output = elements<float>(context.output(0));
      On(context).for_each(context.input(0).element_count() / 2, 2, clip);
    }};
  }

 private:
  int axis_;
};

}  // namespace tare::internal
