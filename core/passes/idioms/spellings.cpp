#include "core/passes/idioms/spellings.h"

#include "core/tensor/element_types.h"

namespace tare::internal::idioms {

Pattern integers(const Integers& values) {
  std::vector<Pattern> scalars;
  scalars.reserve(values.size());
  for (const int64_t value : values) {
    scalars.push_back(number(static_cast<double>(value)));
  }
  return list(std::move(scalars));
}

Pattern cast(const Pattern& x, DataType type) {
  return op("Cast", {x}).where([type](const Node& node) {
    return data_type_from_onnx(node.required("to")) == type;
  });
}

Pattern concat(std::vector<Pattern> parts, int64_t axis) {
  return op("Concat", std::move(parts)).with("axis", axis);
}

Pattern squeeze(const Pattern& x, int64_t axis) {
  return op("Squeeze", {x}).with_list("axes", {axis});
}

Pattern unsqueeze(const Pattern& x, int64_t axis) {
  return op("Unsqueeze", {x}).with_list("axes", {axis});
}

Pattern reshape(const Pattern& x, const Pattern& sizes) {
  return op("Reshape", {x, sizes}).with_default("allowzero", 0);
}

Pattern gather(const Pattern& x, const Pattern& indices, int64_t axis) {
  const Pattern node = op("Gather", {x, indices});
  return axis == 0 ? node.with_default("axis", 0) : node.with("axis", axis);
}

Pattern select(const Pattern& x, int64_t axis, int64_t index) {
  return either({gather(x, number(static_cast<double>(index)), axis),
                 squeeze(gather(x, integers({index}), axis), axis)});
}

Pattern slice(const Pattern& x, int64_t axis, const Pattern& begin, const Pattern& end) {
  return op("Slice",
            {x, list({begin}), list({end}), integers({axis}), either({absent(), integers({1})})});
}

Pattern size_along(const Pattern& x, int64_t axis) { return select(op("Shape", {x}), 0, axis); }

Pattern zeros(const Pattern& sizes) {
  return op("ConstantOfShape", {sizes}).with_default("value", 0.0F);
}

// PyTorch's -1 means "as it is", which ONNX spells 1.
Pattern expand(const Pattern& x, const Pattern& sizes) {
  const Pattern flat = either({reshape(sizes, integers({-1})), sizes});
  const Pattern ones = op("ConstantOfShape", {op("Shape", {flat})}).with("value", 1.0F);
  const Pattern translated = op("Where", {op("Equal", {flat, ones * number(-1)}), ones, flat});
  return op("Expand", {x, either({translated, flat})});
}

Pattern places_of(const Pattern& mask) {
  const Pattern rows = op("Transpose", {op("NonZero", {mask})}).with("perm", Integers{1, 0});
  const Pattern column = op("Split", {rows}).with("axis", 1).with_list("split", {1});
  return squeeze(either({column, rows}), 1);
}

}  // namespace tare::internal::idioms
