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

#include "adding-an-operator/1.inc"
#include "adding-an-operator/2.inc"

Shape shape_after_det(const Shape& shape) {
  ModelBuilder builder;
  builder.output(builder.node("Det", {builder.input(shape)}));
  return builder.run().front().shape();
}

TEST(AddingAnOperator, TheSchemaAndTheKernelRegister) {
  EXPECT_EQ(shape_after_det({2, 3, 3}), Shape({2}));
  EXPECT_THROW(shape_after_det({2}), Error);
}

}  // namespace

#ifdef TARE_SIMULATED_CUDA
namespace cuda {
namespace {

class DetCuda final : public SimpleKernel {
 public:
  explicit DetCuda(const Node& /*node*/) {}
  void run(KernelContext& /*context*/) const override {}
};

#include "adding-an-operator/3.inc"

TEST(AddingAnOperator, TheCudaKernelWaitsForTheBackEnd) {
  EXPECT_EQ(DeferredEngine::all().size(), 1);
}

}  // namespace
}  // namespace cuda
#endif
}  // namespace tare::internal
