// What the operators mean that make a tensor from sizes: Shape, Size, ConstantOfShape and Range.
#include "ops/shape/generate.h"

#include <algorithm>
#include <cmath>

#include "core/base/arithmetic.h"
#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/views.h"

namespace tare::internal {

Shape selected_sizes(const Node& node, const Shape& input) {
  const int64_t rank = input.rank();
  const auto bound = [&](std::string_view key, int64_t fallback) {
    const auto axis = node.attribute(key, fallback);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound("start", 0);
  return sub_shape(input, start, std::max(start, bound("end", rank)));
}

namespace {

TARE_OP(Shape)
    .input("data", is::shape_only)
    .outputs({DataType::int64})
    .attributes<int64_t>({"start", "end"})
    .shape([](const Node& node, Inputs inputs) {
      return Shape{selected_sizes(node, inputs[0].shape()).rank()};
    });

TARE_OP(Size)
    .input("data", is::shape_only)
    .outputs({DataType::int64})
    .shape([](const Node&, Inputs) { return Shape(); });

void filler_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  const auto value = node.attribute<ConstantPointer>("value", nullptr);
  TARE_CHECK_MODEL(!value || value->shape.element_count() == 1,
                   "expected a single value to fill with, but got the shape {}",
                   value->shape.to_string());
  model.values[node.outputs[0]].type = value ? value->type : DataType::float32;
}

TARE_OP(ConstantOfShape)
    .since(9)
    .input("input", is::sizes)
    .attributes<ConstantPointer>({"value"})
    .types(filler_type)
    .shape([](const Node&, Inputs inputs) { return Shape(read_integers(inputs[0])); });

template <typename T>
int64_t range_length(T start, T limit, T delta) {
  TARE_CHECK(delta != 0, "delta is 0");
  if constexpr (std::is_floating_point_v<T>) {
    const T length = std::ceil((limit - start) / delta);
    TARE_CHECK(!std::isnan(length), "the range from {} to {} by {} has no length", start, limit,
               delta);
    return std::max<int64_t>(convert<int64_t>(length), 0);
  } else {
    if (delta > 0 ? limit <= start : limit >= start) {
      return 0;
    }
    const auto distance = [](T from, T to) {
      return static_cast<uint64_t>(std::max(from, to)) - static_cast<uint64_t>(std::min(from, to));
    };
    return static_cast<int64_t>(ceil_divide(distance(start, limit), distance(0, delta)));
  }
}

Shape range_shape(const Node& /*node*/, Inputs inputs) {
  Shape shape;
  FloatTypes::With<int16_t, int32_t, int64_t>::visit(inputs[0].type(), [&]<typename T>() {
    shape = {
        range_length(scalar_as<T>(inputs[0]), scalar_as<T>(inputs[1]), scalar_as<T>(inputs[2]))};
  });
  return shape;
}

// `stash_type` only concerns 16-bit floats, which the kernel does not take.
TARE_OP(Range)
    .since(11)
    .input("start", is::shape_source)
    .input("limit", is::shape_source)
    .input("delta", is::shape_source)
    .attributes<int64_t>({"stash_type"})
    .shape(range_shape);

}  // namespace
}  // namespace tare::internal
