// The kernels that copy through a Remapping, for every device.
#pragma once

#include <optional>

#include "ops/shape/copy_kernels.h"
#include "ops/shape/remapping.h"

namespace tare::internal {

template <typename Map>
struct FillRemapTables {
  Remapping remapping;
  Map map;
  int64_t* tables;

  constexpr void operator()(int64_t entry) const {
    int place = 0;
    int64_t position = entry;
    for (; position >= remapping.sizes[place]; ++place) {
      position -= remapping.sizes[place];
    }
    const int64_t source = map.source_of(remapping.axes[place], position);
    tables[entry] = source < 0 ? -1 : source * remapping.input_strides[place];
  }
};

/// Fills the first output from the first input. `map.source_of(axis, position)` is constexpr, and
/// gives a position in the input or -1 for the filler, which is the input `filler_input` or else
/// `filler_bits`. `map.keeps(axis)` says that an axis maps to itself.
template <typename On, typename Map>
BoundKernel bind_remap(const KernelShapes& shapes, const Map& map, uint64_t filler_bits = 0,
                       std::optional<size_t> filler_input = std::nullopt) {
  AxisSet kept;
  for (int axis = 0; axis < shapes.input(0).shape().rank(); ++axis) {
    kept[axis] = map.keeps(axis);
  }
  const Remapping remapping(shapes.input(0), shapes.output(0), kept);
  if (remapping.rank == 0) {
    return bind_copy<On>(BlockMove::whole(shapes.input(0), shapes.output(0)));
  }
  const auto run = [=](KernelContext& context) {
    auto* tables = context.scratch<int64_t>(remapping.entries);
    On on(context);
    on.for_each(remapping.entries, 8, FillRemapTables<Map>{remapping, map, tables});
    on.remap(remapping, tables,
             {filler_bits, filler_input ? context.input(*filler_input).data() : nullptr});
  };
  return {run, scratch_for<int64_t>(remapping.entries)};
}

struct TileMap {
  Strides input{};
  Strides output{};

  bool keeps(int axis) const { return input[axis] == output[axis]; }
  constexpr int64_t source_of(int axis, int64_t position) const { return position % input[axis]; }
};

template <typename On>
class TileKernel final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    TileMap map;
    std::ranges::copy(shapes.input(0).shape(), map.input.begin());
    std::ranges::copy(shapes.output(0).shape(), map.output.begin());
    return bind_remap<On>(shapes, map);
  }
};

}  // namespace tare::internal
