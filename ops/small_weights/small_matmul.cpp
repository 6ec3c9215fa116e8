// What tare.SmallMatMul means: a product of floats with a matrix of fewer bits. Its plain kernel is
// the oracle for the others.
#include "core/graph/small_weights.h"
#include "core/op/engine.h"
#include "ops/small_weights/small_matrix.h"

namespace tare::internal {

int integer_bits(const Node& node, int64_t fallback) {
  const auto bits = node.attribute<int64_t>("bits", fallback);
  TARE_CHECK_SUPPORTED(bits == 2 || bits == 4 || bits == 8, "bits is {}; expected 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

SmallFormat::SmallFormat(const Node& node)
    : depth(node.required("depth")),
      columns(node.required("columns")),
      block(node.attribute("block_size", depth)),
      bits(static_cast<int>(node.required("bits"))),
      transposed(node.flag("transB")) {}

void SmallFormat::check_weights(const Shape& shape) const {
  const int64_t least = ceil_divide(transposed ? depth : columns, std::max(8 / bits, 1));
  TARE_CHECK(
      shape.rank() >= 2 && shape[0] == stored_rows() && shape.element_count() / shape[0] >= least,
      "weights of shape {} do not hold {} x {} of {} bits", shape.to_string(), depth, columns,
      bits);
}

void SmallFormat::check_parameters(const Shape& shape, std::string_view role) const {
  TARE_CHECK(
      shape.element_count() == 1 || shape.element_count() == checked_multiply(blocks(), columns),
      "expected {} for {} blocks in each of {} columns, but got {}", role, blocks(), columns,
      shape.to_string());
}

SmallMatrix::SmallMatrix(const SmallFormat& stored, Inputs inputs)
    : format(stored),
      weights{inputs[1].data(), inputs[1].type()},
      pitch(inputs[1].element_count() / format.stored_rows()) {
  if (inputs.has(2)) {
    scales = {inputs[2].data(), inputs[2].type()};
    scale_count = inputs[2].element_count();
  }
  if (inputs.has(3)) {
    zeros = {inputs[3].data(), inputs[3].type()};
    zero_count = inputs[3].element_count();
  }
}

namespace {

Shape small_matmul_shape(const Node& node, Inputs inputs) {
  const SmallFormat format(node);
  format.check_weights(inputs[1].shape());
  if (inputs.has(2)) {
    format.check_parameters(inputs[2].shape(), "scales");
  }
  if (inputs.has(3)) {
    format.check_parameters(inputs[3].shape(), "zero points");
  }
  Shape shape = inputs[0].shape();
  TARE_CHECK(!node.flag("takes_a_matrix") || shape.rank() == 2, "expected a matrix, but got {}",
             shape.to_string());
  TARE_CHECK(shape.rank() > 0 && shape[shape.rank() - 1] == format.depth,
             "cannot multiply {} by [{}, {}]", shape.to_string(), format.depth, format.columns);
  shape[shape.rank() - 1] = format.columns;
  return shape;
}

std::optional<Reach> small_matmul_reach(const Node& /*node*/, Inputs /*inputs*/,
                                        const Shape& output, int axis) {
  return axis + 1 < output.rank() ? std::optional(Reach{{axis}}) : std::nullopt;
}

TARE_SCHEMA =
    SchemaBuilder(small_weights::product)
        .since(0)
        .input("A")
        .input("B", is::any_type)
        .input("scales", is::any_type | is::optional)
        .input("zero_points", is::any_type | is::optional)
        .attributes<int64_t>({"depth", "columns", "bits", "block_size", "transB", "takes_a_matrix"})
        .shape(small_matmul_shape)
        .reaches(small_matmul_reach);

class PlainSmallMatMul final : public SimpleKernel {
 public:
  explicit PlainSmallMatMul(const Node& node) : format_(node) {}

 private:
  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    return scratch_for<float>(shapes.threads().size() * format_.depth);
  }

  void run(KernelContext& context) const override {
    const SmallMatrix matrix(format_, context.inputs());
    const int64_t depth = format_.depth;
    const int64_t rows = context.output(0).element_count() / format_.columns;
    auto* scratch = context.scratch<float>(context.threads().size() * depth);
    context.threads().for_each(format_.columns, [&](int64_t column, int worker) {
      float* weights = scratch + worker * depth;
      for (int64_t index = 0; index < depth; ++index) {
        weights[index] = matrix(index, column);
      }
      for (int64_t row = 0; row < rows; ++row) {
        const float* a = elements<float>(context.input(0)) + row * depth;
        double sum = 0;
        for (int64_t index = 0; index < depth; ++index) {
          sum += double{a[index]} * weights[index];
        }
        elements<float>(context.output(0))[row * format_.columns + column] =
            static_cast<float>(sum);
      }
    });
  }

  SmallFormat format_;
};

TARE_ENGINE =
    EngineBuilder(small_weights::product, DeviceKind::cpu, create_kernel<PlainSmallMatMul>)
        .types(SmallProductTypes::values);

}  // namespace
}  // namespace tare::internal
