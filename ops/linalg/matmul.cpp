// What MatMul and Gemm mean.
#include "ops/linalg/matmul.h"

#include "core/op/schema.h"
#include "ops/linalg/transposed.h"

namespace tare::internal {

MatMulSizes::MatMulSizes(const Shape& a, const Shape& b) {
  const int b_rows = std::max(b.rank() - 2, 0);
  TARE_CHECK(a.rank() > 0 && b.rank() > 0 && a[a.rank() - 1] == b[b_rows],
             "cannot multiply {} by {}", a.to_string(), b.to_string());
  rows = a.rank() > 1 ? a[a.rank() - 2] : 1;
  depth = b[b_rows];
  columns = b.rank() > 1 ? b[b.rank() - 1] : 1;
  a_batch = sub_shape(a, 0, std::max(a.rank() - 2, 0));
  b_batch = sub_shape(b, 0, b_rows);
  batch = broadcast_shapes(a_batch, b_batch);
  output = batch;
  if (a.rank() > 1) {
    output.push_back(rows);
  }
  if (b.rank() > 1) {
    output.push_back(columns);
  }
}

StridedWalk<3> MatMulSizes::batch_walk() const {
  return {batch,
          {strides_of(batch), broadcast_strides(a_batch, Layout::row_major, batch.rank()),
           broadcast_strides(b_batch, Layout::row_major, batch.rank())}};
}

namespace {

Shape gemm_shape(const Node& node, Inputs inputs) {
  const GemmAttributes attributes(node);
  const auto oriented = [](const Shape& matrix, bool transposed) {
    TARE_CHECK(matrix.rank() == 2, "expected a matrix, but got {}", matrix.to_string());
    return transposed ? Shape{matrix[1], matrix[0]} : matrix;
  };
  const Shape shape = MatMulSizes(oriented(inputs[0].shape(), attributes.transpose_a),
                                  oriented(inputs[1].shape(), attributes.transpose_b))
                          .output;
  TARE_CHECK(!inputs.has(2) || broadcast_shapes(shape, inputs[2].shape()) == shape,
             "cannot add {} to a product of shape {}", inputs[2].shape().to_string(),
             shape.to_string());
  return shape;
}

std::optional<Reach> gemm_reach(const Node& node, Inputs inputs, const Shape& output, int axis) {
  if (axis != 0) {
    return std::nullopt;
  }
  return Reach{{GemmAttributes(node).transpose_a ? 1 : 0, Reach::whole,
                inputs.has(2) ? broadcast_axis(inputs[2].shape(), output, 0) : Reach::whole}};
}

Shape matmul_shape(const Node& /*node*/, Inputs inputs) {
  return MatMulSizes(inputs[0].shape(), inputs[1].shape()).output;
}

std::optional<Reach> matmul_reach(const Node& node, Inputs inputs, const Shape& output, int axis) {
  const int rows = output.rank() - 2;
  if (std::min(inputs[0].shape().rank(), inputs[1].shape().rank()) < 2 || axis > rows) {
    return std::nullopt;
  }
  return axis == rows ? Reach{{inputs[0].shape().rank() - 2}}
                      : reach_elementwise(node, inputs, output, axis);
}

TARE_OP(MatMul).input("A").input("B").shape(matmul_shape).reaches(matmul_reach);

Shape strided_matmul_shape(const Node& node, Inputs inputs) {
  return MatMulSizes(Transposed(node, "a_perm", inputs[0]).shape,
                     Transposed(node, "b_perm", inputs[1]).shape)
      .output;
}

std::optional<Reach> strided_matmul_reach(const Node& node, Inputs inputs, const Shape& output,
                                          int axis) {
  constexpr std::array keys{"a_perm", "b_perm"};
  const Tensor a = placeholder(DataType::float32, Transposed(node, keys[0], inputs[0]).shape);
  const Tensor b = placeholder(DataType::float32, Transposed(node, keys[1], inputs[1]).shape);
  std::optional<Reach> reach = matmul_reach(node, Inputs(std::array{&a, &b}), output, axis);
  for (size_t input = 0; reach && input < reach->axes.size(); ++input) {
    if (int& own = reach->axes[input]; own != Reach::whole) {
      own = static_cast<int>(order_of_axes(node, keys[input], inputs[input].shape().rank())[own]);
    }
  }
  return reach;
}

// A MatMul with the Transposes of its operands. Only a pass makes it, for the CPU.
TARE_SCHEMA = SchemaBuilder("tare.StridedMatMul")
                  .since(0)
                  .input("A")
                  .input("B")
                  .attributes<Integers>({"a_perm", "b_perm"})
                  .shape(strided_matmul_shape)
                  .reaches(strided_matmul_reach);

TARE_OP(Gemm)
    .since(7)
    .input("A")
    .input("B")
    .input("C", is::optional)
    .attributes<float>({"alpha", "beta"})
    .attributes<int64_t>({"transA", "transB"})
    .shape(gemm_shape)
    .reaches(gemm_reach);

}  // namespace
}  // namespace tare::internal
