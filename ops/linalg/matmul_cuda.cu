// MatMul and Gemm on CUDA. cuBLAS reads the weights as they are, so nothing is packed.
#include <utility>

#include "ops/cuda/gemm.h"
#include "ops/cuda/indexer.h"
#include "ops/linalg/matmul.h"

namespace tare::internal::cuda {
namespace {

class MatMulCuda final : public SimpleKernel {
 public:
  explicit MatMulCuda(const Node& node) : node_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    return sizes.b_batch.element_count() > 1
               ? Blas::least_workspace
               : Blas::workspace_for(node_, shapes.output(0).element_count() / sizes.columns,
                                     sizes.depth, sizes.columns);
  }

  void run(KernelContext& context) const override {
    const MatMulSizes sizes(context.input(0).shape(), context.input(1).shape());
    Tensor& output = context.output(0);
    const auto epilogue = FloatEpilogue::of(context.epilogue());
    const Blas blas(context, scratch_bytes(context));
    const Product whole{.rows = output.element_count() / sizes.columns,
                        .depth = sizes.depth,
                        .columns = sizes.columns,
                        .a = {elements<float>(context.input(0)), sizes.depth},
                        .b = {elements<float>(context.input(1)), sizes.columns},
                        .c = elements<float>(output),
                        .c_stride = sizes.columns,
                        .bias = epilogue.bias,
                        .residual = epilogue.residual};
    if (sizes.b_batch.element_count() == 1 || sizes.depth == 0) {
      blas.multiply(whole);
    } else {
      multiply_batches(blas, sizes, whole);
    }
    apply_activation(epilogue.activation, output, stream_of(context));
  }

 private:
  static void multiply_batches(const Blas& blas, const MatMulSizes& sizes, const Product& whole) {
    const StridedWalk<3> walk = sizes.batch_walk();
    const int64_t a_size = sizes.rows * sizes.depth;
    const int64_t b_size = sizes.depth * sizes.columns;
    walk.for_each_run(
        0, walk.element_count(), [&](const StridedWalk<3>::Offsets& at, int64_t length) {
          Product run = whole;
          run.rows = sizes.rows;
          run.batches = length;
          run.a = {whole.a.data + at[1] * a_size, sizes.depth, walk.axis(0).strides[1] * a_size};
          run.b = {whole.b.data + at[2] * b_size, sizes.columns, walk.axis(0).strides[2] * b_size};
          run.c += at[0] * sizes.rows * sizes.columns;
          run.residual = advanced(whole.residual, run.c - whole.c);
          blas.multiply(run);
        });
  }

  const Node& node_;
};

/// Gemm's own addend, and then the activation.
__global__ void add_and_activate(const __grid_constant__ Indexer<2> indexer, const float* addend,
                                 float beta, Activation activation, float* output) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto at = indexer(index);
    output[at[0]] = activate(output[at[0]] + beta * addend[at[1]], activation);
  }
}

class GemmCuda final : public SimpleKernel {
 public:
  explicit GemmCuda(const Node& node) : node_(node), attributes_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const Shape& output = shapes.output(0).shape();
    return Blas::workspace_for(node_, output[0], depth_of(shapes), output[1]);
  }

  void run(KernelContext& context) const override {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    const Tensor* addend = attributes_.beta != 0 ? context.inputs().find(2) : nullptr;
    Tensor& output = context.output(0);
    const int64_t columns = output.shape()[1];
    auto epilogue = FloatEpilogue::of(context.epilogue());
    if (addend != nullptr && addend->shape() == Shape{columns} && attributes_.beta == 1 &&
        epilogue.bias == nullptr) {
      epilogue.bias = elements<float>(*std::exchange(addend, nullptr));
    }
    Blas(context, scratch_bytes(context))
        .multiply({.rows = output.shape()[0],
                   .depth = depth_of(context),
                   .columns = columns,
                   .a = {elements<float>(a), a.shape()[1], 0, attributes_.transpose_a},
                   .b = {elements<float>(b), b.shape()[1], 0, attributes_.transpose_b},
                   .c = elements<float>(output),
                   .c_stride = columns,
                   .alpha = attributes_.alpha,
                   .bias = epilogue.bias,
                   .residual = epilogue.residual});
    if (addend == nullptr) {
      apply_activation(epilogue.activation, output, stream_of(context));
      return;
    }
    const Indexer<2> indexer(output.shape(), {Strides{columns, 1}, strides_within(*addend, 2)});
    launch_over(indexer.count, stream_of(context), add_and_activate, indexer,
                elements<float>(*addend), attributes_.beta, epilogue.activation,
                elements<float>(output));
  }

 private:
  int64_t depth_of(const KernelShapes& shapes) const {
    return shapes.input(0).shape()[attributes_.transpose_a ? 0 : 1];
  }

  const Node& node_;
  GemmAttributes attributes_;
};

constexpr unsigned whole_epilogue = fused::bias | fused::residual | fused::activation;

TARE_CUDA_KERNEL(MatMul, MatMulCuda)
    .named("cublas", 0)
    .types(Float32Type::values)
    .accepts(whole_epilogue);
TARE_CUDA_KERNEL(Gemm, GemmCuda)
    .named("cublas", 0)
    .types(Float32Type::values)
    .accepts(whole_epilogue);

}  // namespace
}  // namespace tare::internal::cuda
