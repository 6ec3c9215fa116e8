#include <gtest/gtest.h>

#include "core/op/engine.h"
#include "core/op/schema.h"
#include "core/tensor/axes.h"
#include "core/tensor/element_types.h"
#include "tests/support/model_builder.h"

#ifdef TARE_SIMULATED_CUDA
#include "ops/cuda/kernel.h"
#include "ops/cuda/launch.h"
#endif

namespace tare::internal {
namespace {

/// Without pivoting, which the test's matrices do not need.
float eliminate(float* matrix, int64_t side) {
  float product = 1;
  for (int64_t step = 0; step < side; ++step) {
    const float* pivot_row = matrix + step * side;
    product *= pivot_row[step];
    for (int64_t row = step + 1; row < side; ++row) {
      const float factor = matrix[row * side + step] / pivot_row[step];
      for (int64_t column = step; column < side; ++column) {
        matrix[row * side + column] -= factor * pivot_row[column];
      }
    }
  }
  return product;
}

#include "adding-an-operator/1.inc"
#include "adding-an-operator/2.inc"

Shape shape_after_det(const Shape& shape) {
  ModelBuilder builder;
  builder.output(builder.node("example.Det", {builder.input(shape)}));
  return builder.run().front().shape();
}

TEST(AddingAnOperator, TheSchemaAndTheKernelRegister) {
  EXPECT_EQ(shape_after_det({2, 3, 3}), Shape({2}));
  EXPECT_THROW(shape_after_det({2}), Error);
}

TEST(AddingAnOperator, TheKernelTakesEachMatrixInTurn) {
  Tensor matrices(DataType::float32, {2, 2, 2});
  std::ranges::copy(std::array{1.F, 2.F, 3.F, 4.F, 2.F, 1.F, 4.F, 5.F}, elements<float>(matrices));
  ModelBuilder builder;
  builder.output(builder.node("example.Det", {builder.input(matrices)}));
  const Tensor determinants = builder.run().front();
  EXPECT_EQ(determinants.values<float>()[0], -2);
  EXPECT_EQ(determinants.values<float>()[1], 6);
}

}  // namespace

#ifdef TARE_SIMULATED_CUDA
namespace cuda {
namespace {

class DetCuda final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& /*shapes*/) const override { return {}; }
};

#include "adding-an-operator/3.inc"

TEST(AddingAnOperator, TheCudaKernelWaitsForTheBackEnd) {
  EXPECT_EQ(DeferredEngine::all().size(), 1);
}

}  // namespace
}  // namespace cuda
#endif
}  // namespace tare::internal
