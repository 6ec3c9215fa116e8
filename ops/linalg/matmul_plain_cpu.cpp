// MatMul and Gemm as the specification's sums: the oracle for the packed engines.
#include "ops/elementwise/expression.h"
#include "ops/linalg/matmul.h"

namespace tare::internal {
namespace {

/// Floats are summed in double.
template <typename T>
auto dot(const T* a, int64_t a_step, const T* b, int64_t b_step, int64_t depth) {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Sum sum = 0;
  for (int64_t index = 0; index < depth; ++index) {
    sum = wrapping_add(sum, wrapping_multiply<Sum>(a[index * a_step], b[index * b_step]));
  }
  return sum;
}

class PlainMatMul final : public Kernel {
 public:
  using Types = FloatTypes::With<int32_t, int64_t, uint32_t, uint64_t>;

  BoundKernel bind(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    decltype(&compute<float>) loop = nullptr;
    Types::visit(shapes.input(0).type(), [&]<typename T>() { loop = compute<T>; });
    return {[loop, sizes, walk = sizes.batch_walk()](KernelContext& context) {
      loop(sizes, walk, context);
    }};
  }

 private:
  template <typename T>
  static void compute(const MatMulSizes& sizes, const StridedWalk<3>& walk,
                      const KernelContext& context) {
    const int64_t depth = sizes.depth;
    const int64_t columns = sizes.columns;
    walk.for_each_element(0, walk.element_count(), [&](const StridedWalk<3>::Offsets& at) {
      T* out = elements<T>(context.output(0)) + at[0] * sizes.rows * columns;
      const T* a = elements<T>(context.input(0)) + at[1] * sizes.rows * depth;
      const T* b = elements<T>(context.input(1)) + at[2] * depth * columns;
      context.threads().for_ranges(sizes.rows * columns, depth, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          out[index] = depth == 0 ? 0
                                  : static_cast<T>(dot(a + index / columns * depth, 1,
                                                       b + index % columns, columns, depth));
        }
      });
    });
  }
};

class PlainGemm final : public SimpleKernel {
 public:
  explicit PlainGemm(const Node& node) : attributes_(node) {}

  void run(KernelContext& context) const override {
    FloatTypes::visit(context.input(0).type(), [&]<typename T>() { compute<T>(context); });
  }

 private:
  template <typename T>
  void compute(KernelContext& context) const {
    Tensor& output = context.output(0);
    const int64_t rows = output.shape()[0];
    const int64_t columns = output.shape()[1];
    const int64_t depth = attributes_.depth_of(context.input(0).shape());
    const Strides a = attributes_.transpose_a ? Strides{1, rows} : Strides{depth, 1};
    const Strides b = attributes_.transpose_b ? Strides{1, depth} : Strides{columns, 1};
    const Tensor* addend = attributes_.beta != 0 ? context.inputs().find(2) : nullptr;
    const Strides c = addend != nullptr ? strides_within(*addend, 2) : Strides{};
    context.threads().for_each(rows, [&](int64_t row, int /*worker*/) {
      for (int64_t column = 0; column < columns; ++column) {
        double sum = 0;
        if (depth > 0) {
          sum = attributes_.alpha * dot(elements<T>(context.input(0)) + row * a[0], a[1],
                                        elements<T>(context.input(1)) + column * b[1], b[0], depth);
        }
        if (addend != nullptr) {
          sum += double{attributes_.beta} * elements<T>(*addend)[row * c[0] + column * c[1]];
        }
        elements<T>(output)[row * columns + column] = static_cast<T>(sum);
      }
    });
  }

  GemmAttributes attributes_;
};

TARE_KERNEL(MatMul, cpu, PlainMatMul).types(PlainMatMul::Types::values);
TARE_KERNEL(Gemm, cpu, PlainGemm).types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal
