// MatMul and Gemm on CUDA. cuBLAS reads the weights as they are, so nothing is packed.
#include <optional>

#include "ops/cuda/gemm.h"
#include "ops/cuda/indexer.h"
#include "ops/linalg/matmul.h"

namespace tare::internal::cuda {
namespace {

class MatMulCuda final : public Kernel {
 public:
  explicit MatMulCuda(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    const int64_t all_rows = shapes.output(0).element_count() / sizes.columns;
    const bool shares_b = sizes.b_batch.element_count() == 1;
    const uint64_t workspace =
        shares_b ? Blas::workspace_for(node_, all_rows, sizes.depth, sizes.columns)
                 : Blas::least_workspace;
    // With one right side, or nothing to sum, the whole batch is one product.
    const bool is_whole = shares_b || sizes.depth == 0;
    const Batch batch{is_whole ? StridedWalk<3>({}, {}) : sizes.batch_walk(),
                      is_whole ? all_rows : sizes.rows, sizes.depth, sizes.columns};
    return {[batch, workspace](KernelContext& context) {
              run(batch, Blas(context, workspace), context);
            },
            workspace};
  }

 private:
  struct Batch {
    StridedWalk<3> walk;
    int64_t rows;
    int64_t depth;
    int64_t columns;
  };

  static void run(const Batch& batch, const Blas& blas, KernelContext& context) {
    const auto epilogue = DeviceEpilogue::of(context.epilogue());
    const int64_t a_size = batch.rows * batch.depth;
    const int64_t b_size = batch.depth * batch.columns;
    const StridedWalk<3>::Offsets& steps = batch.walk.axis(0).strides;
    const auto multiply_run = [&](const StridedWalk<3>::Offsets& at, int64_t length) {
      const int64_t first = at[0] * batch.rows * batch.columns;
      blas.multiply(
          {.rows = batch.rows,
           .depth = batch.depth,
           .columns = batch.columns,
           .a = {floats_in(context.input(0)) + at[1] * a_size, batch.depth, steps[1] * a_size},
           .b = {floats_in(context.input(1)) + at[2] * b_size, batch.columns, steps[2] * b_size},
           .c = floats_out(context.output(0)) + first,
           .c_stride = batch.columns,
           .batches = length,
           .bias = epilogue.bias,
           .residual = advanced(epilogue.residual, first)});
    };
    batch.walk.for_each_run(0, batch.walk.element_count(), multiply_run);
    apply_activation(epilogue.activation, context.output(0), stream_of(context));
  }

  const Node& node_;
};

/// Gemm's own addend, and then the activation.
__global__ void add_and_activate(const __grid_constant__ Indexer<2> indexer, FloatsIn addend,
                                 float beta, Activation activation, FloatsOut output) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto at = indexer(index);
    store(activate(load(output, at[0]) + beta * load(addend, at[1]), activation), output, at[0]);
  }
}

class GemmCuda final : public Kernel {
 public:
  explicit GemmCuda(const Node& node) : node_(node), attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& output = shapes.output(0).shape();
    const uint64_t workspace = Blas::workspace_for(
        node_, output[0], attributes_.depth_of(shapes.input(0).shape()), output[1]);
    std::optional<Addend> addend;
    if (const Tensor* values = shapes.inputs().find(2);
        values != nullptr && attributes_.beta != 0) {
      addend = Addend{Indexer<2>(output, {Strides{output[1], 1}, strides_within(*values, 2)}),
                      values->shape() == Shape{output[1]} && attributes_.beta == 1};
    }
    return {[this, addend, workspace](KernelContext& context) {
              run(addend, Blas(context, workspace), context);
            },
            workspace};
  }

 private:
  struct Addend {
    Indexer<2> indexer;
    bool can_be_the_bias;
  };

  void run(const std::optional<Addend>& addend, const Blas& blas, KernelContext& context) const {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    Tensor& output = context.output(0);
    const auto epilogue = DeviceEpilogue::of(context.epilogue());
    const bool is_bias = addend && addend->can_be_the_bias && !epilogue.bias;
    blas.multiply({.rows = output.shape()[0],
                   .depth = attributes_.depth_of(a.shape()),
                   .columns = output.shape()[1],
                   .a = {floats_in(a), a.shape()[1], 0, attributes_.transpose_a},
                   .b = {floats_in(b), b.shape()[1], 0, attributes_.transpose_b},
                   .c = floats_out(output),
                   .c_stride = output.shape()[1],
                   .alpha = attributes_.alpha,
                   .bias = is_bias ? floats_in(context.input(2)) : epilogue.bias,
                   .residual = epilogue.residual});
    if (!addend || is_bias) {
      apply_activation(epilogue.activation, output, stream_of(context));
      return;
    }
    launch_over(output.element_count(), stream_of(context), add_and_activate, addend->indexer,
                floats_in(context.input(2)), attributes_.beta, epilogue.activation,
                floats_out(output));
  }

  const Node& node_;
  GemmAttributes attributes_;
};

constexpr unsigned whole_epilogue = fused::bias | fused::residual | fused::activation;

TARE_CUDA_KERNEL(MatMul, MatMulCuda)
    .named("cublas", 0)
    .types(Float32Type::values)
    .mixes_floats()
    .accepts(whole_epilogue);
TARE_CUDA_KERNEL(Gemm, GemmCuda)
    .named("cublas", 0)
    .types(Float32Type::values)
    .mixes_floats()
    .accepts(whole_epilogue);

}  // namespace
}  // namespace tare::internal::cuda
