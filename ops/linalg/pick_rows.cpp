// tare.PickRows: the product of a one-hot encoding and a table, without the encoding. It is
// `float(x == [0, 1, ..., K - 1]) @ table`, where that list has `rank` axes.
#include <algorithm>

#include "core/op/engine.h"
#include "core/op/schema.h"
#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

Shape picked_rows_shape(const Node& node, Inputs inputs) {
  const Shape& table = inputs[1].shape();
  Shape classes;
  for (int64_t axis = 1; axis < node.required("rank"); ++axis) {
    classes.push_back(1);
  }
  Shape picked = broadcast_shapes(inputs[0].shape(), concatenate(classes, {table[0]}));
  picked[picked.rank() - 1] = table[1];
  return picked;
}

std::optional<Reach> picked_rows_reach(const Node& /*node*/, Inputs inputs, const Shape& output,
                                       int axis) {
  return axis + 1 < output.rank()
             ? std::optional(Reach{{broadcast_axis(inputs[0].shape(), output, axis)}})
             : std::nullopt;
}

class PickRowsCpu final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    return {shapes.input(0).type() == DataType::int32 ? pick<int32_t> : pick<int64_t>};
  }

 private:
  template <typename Index>
  static void pick(KernelContext& context) {
    const Tensor& table = context.input(1);
    const int64_t classes = table.shape()[0];
    const int64_t width = table.shape()[1];
    const int64_t rows = context.output(0).element_count() / width;
    // An encoding has one index for each row, but Equal would also take one for each class.
    const int64_t in_a_row = context.input(0).element_count() / rows;
    context.threads().for_ranges(rows, width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const Index* indices = elements<Index>(context.input(0)) + row * in_a_row;
        float* picked = elements<float>(context.output(0)) + row * width;
        if (in_a_row == 1 && *indices >= 0 && *indices < classes) {
          std::copy_n(elements<float>(table) + *indices * width, width, picked);
          continue;
        }
        std::fill_n(picked, width, 0.0F);
        for (int64_t index = 0; index < in_a_row; ++index) {
          if (indices[index] == index) {
            std::transform(picked, picked + width, elements<float>(table) + index * width, picked,
                           std::plus());
          }
        }
      }
    });
  }
};

TARE_SCHEMA = SchemaBuilder("tare.PickRows")
                  .input("indices", is::index)
                  .input("table")
                  .attributes<int64_t>({"rank"})
                  .shape(picked_rows_shape)
                  .reaches(picked_rows_reach);

TARE_ENGINE = EngineBuilder("tare.PickRows", DeviceKind::cpu, create_kernel<PickRowsCpu>)
                  .named("rows", 10)
                  .types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
