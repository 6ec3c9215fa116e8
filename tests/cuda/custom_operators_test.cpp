// A user's kernel for CUDA, between two of tare's own.
#include "tare/op.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

/// Gives a vector's elements from the position in the second input on, and then those before it.
class RotateOnGpu final : public CustomKernel {
 public:
  uint64_t scratch_bytes(std::span<const Tensor> inputs) const override {
    return inputs[0].byte_count();
  }

  void run(const KernelCall& call) const override {
    ASSERT_EQ(call.inputs[0].device(), gpu);
    ASSERT_EQ(call.inputs[1].device(), Device());
    const auto copy = [&](const void* from, void* to, size_t length) {
      EXPECT_EQ(cudaMemcpyAsync(to, from, length, cudaMemcpyDeviceToDevice,
                                static_cast<cudaStream_t>(call.stream)),
                cudaSuccess);
    };
    const size_t head = call.inputs[1].values<int64_t>()[0] * sizeof(float);
    const size_t tail = call.scratch.size() - head;
    auto* output = static_cast<std::byte*>(call.outputs[0].data());
    copy(call.inputs[0].data(), call.scratch.data(), call.scratch.size());
    copy(call.scratch.data() + head, output, tail);
    copy(call.scratch.data(), output + tail, head);
  }
};

using UsersKernels = CudaTest;

TEST_F(UsersKernels, GetDevicePointersScratchAndTheRunsStream) {
  const Registration definition =
      register_operator({.op = "test.Rotate", .required_inputs = 2, .shape_inputs = {1}});
  const Registration kernel =
      register_kernel({.op = "test.Rotate",
                       .name = "copies",
                       .device = DeviceKind::cuda,
                       .create = [](const NodeInfo&) { return std::make_unique<RotateOnGpu>(); }});
  for_each_ordering([] {
    ModelBuilder builder;
    const ValueId negated = builder.node("Neg", {builder.input({5000})});
    builder.output(
        builder.node("Neg", {builder.node("test.Rotate", {negated, builder.integers({7})})}));
    const auto input = builder.inputs().begin()->second.values<float>();
    std::vector<float> expected(input.size());
    std::ranges::rotate_copy(input, input.begin() + 7, expected.begin());

    const auto program = builder.load({{.device = gpu}});
    EXPECT_THAT(program->cpu_fallbacks(), testing::IsEmpty());
    EXPECT_THAT(program->run(builder.inputs())[0].values<float>(),
                testing::ElementsAreArray(expected));
    EXPECT_THAT([&] { builder.load(); }, fails_with(ErrorCode::unsupported, "test.Rotate1"));
  });
}

}  // namespace
}  // namespace tare::internal
