// Sessions on a GPU: the export regression test, streams, buffers, fallbacks and mirroring.
#include <future>

#include "core/device/allocator_registry.h"
#include "core/device/open_device.h"
#include "core/memory/pool.h"
#include "tare/op.h"
#include "tests/allocators/contract/contract.h"
#include "tests/cuda/cuda_test.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Subject registered(const std::string& name, MemoryKind kind, bool with_pool) {
  const auto create = [=]() -> std::shared_ptr<Allocator> {
    if (!prepare_cuda()) {
      return nullptr;
    }
    const AllocatorQuery query = query_for(kind, gpu);
    const auto allocator = create_allocator(*allocator_registry(kind).select(query, name), query);
    return with_pool ? pooled(allocator) : allocator;
  };
  return {name + (with_pool ? "_pooled" : ""), create, kind == MemoryKind::host};
}

INSTANTIATE_TEST_SUITE_P(Cuda, AllocatorContract,
                         testing::Values(registered("pinned", MemoryKind::host, false),
                                         registered("pinned", MemoryKind::host, true),
                                         registered("growth", MemoryKind::device, false),
                                         registered("growth", MemoryKind::device, true),
                                         registered("blocks", MemoryKind::device, false),
                                         registered("blocks", MemoryKind::device, true)),
                         testing::PrintToStringParamName());

class GpuSession : public CudaTest {
 protected:
  /// What is wrong with the bundled model on CUDA, with a rival host allocator of that priority.
  static std::vector<std::string> export_faults(int rival_priority) {
    const Registration rival =
        register_instance("rival", std::make_shared<SystemAllocator>(), rival_priority);
    std::vector<std::string> faults;
    const auto expect = [&](bool holds, const std::string& fault) {
      faults.insert(faults.end(), holds ? 0 : 1, fault);
    };
    {
      std::vector<TensorMap> pictures(bundled_pictures);
      for (int picture = 0; picture < bundled_pictures; ++picture) {
        pictures[picture] = bundled_inputs(picture);  // Pageable, since CUDA is not enabled yet.
      }
      configure_device(gpu, {.allow_growth = true});
      const Session session(bundled_model(), {.device = gpu});
      expect(session.host_allocator() == "pinned",
             "the host allocator is " + session.host_allocator());
      expect(session.cpu_fallbacks().empty(), "a node runs on the CPU");
      for (int picture = 0; picture < bundled_pictures; ++picture) {
        const double distance = distance_from_pytorch(session.run(pictures[picture]), picture);
        expect(distance < 5e-4, fmt::format("picture {} is off by {}", picture, distance));
      }
    }
    expect(device_info(gpu).held_bytes == 0 && device_info({}).held_bytes == 0,
           "memory has leaked");
#ifdef TARE_SIMULATED_CUDA
    expect(cudasim::counts().pageable_copies == 0, "pageable memory was copied");
    expect(cudasim::counts().objects == 0, "a CUDA object has leaked");
#endif
    return faults;
  }
};

TEST_F(GpuSession, TheMaskRcnnExportMatchesPyTorch) {
  for_each_ordering([] { EXPECT_THAT(export_faults(50), IsEmpty()); });
}

TEST_F(GpuSession, TheExportTestFailsIfPinnedIsOutranked) {
  EXPECT_THAT(export_faults(101), ElementsAre("the host allocator is rival"));
}

TEST_F(GpuSession, ConcurrentRunsGiveTheSameAnswers) {
  const Session session(bundled_model(), {.device = gpu});
  std::vector<std::future<double>> runs(bundled_pictures);
  for (int picture = 0; picture < bundled_pictures; ++picture) {
    runs[picture] = std::async(std::launch::async, [&, picture] {
      return distance_from_pytorch(session.run(bundled_inputs(picture)), picture);
    });
  }
  for (std::future<double>& run : runs) {
    EXPECT_LT(run.get(), 5e-4);
  }
  const auto device = open_device(gpu);
  EXPECT_NE(OpenDevice::Lease(*device, nullptr).stream().handle(),
            OpenDevice::Lease(*device, nullptr).stream().handle());
}

TEST_F(GpuSession, TensorsMayStayOnTheDeviceInTheCallersBufferAndStream) {
  ModelBuilder builder;
  builder.output(builder.node(
      "Relu", {builder.node("MatMul", {builder.input({40, 40}), builder.weight({40, 40})})}));
  const std::vector<Tensor> expected = {builder.load()->run({{"input0", builder.run().front()}})};
  const auto program = builder.load({{.device = gpu}});
  cudaStream_t stream = nullptr;
  void* buffer = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&buffer, 2000 * sizeof(float)), cudaSuccess);

  const Tensor first = program->run(builder.inputs(), {.outputs_on_device = true}).front();
  EXPECT_EQ(first.device(), gpu);
  RunOptions options{
      .stream = stream,
      .output_buffers = {{"output0", Tensor(DataType::float32, {2000}, buffer, {}, gpu)}}};
  StreamCounts counts;
  const Tensor second = program->run({{"input0", first}}, options, {.counts = &counts}).front();
  EXPECT_EQ(second.data(), buffer);
  EXPECT_EQ(counts.waits + counts.uploaded_bytes + counts.downloaded_bytes, 0);

  Tensor result(DataType::float32, second.shape());
  cudaMemcpyAsync(result.data(), buffer, result.byte_count(), cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  EXPECT_LT(relative_error({result}, expected), 3e-6);

  options.output_buffers["output0"] = Tensor(DataType::float32, {10}, buffer, {}, gpu);
  EXPECT_THAT([&] { program->run({{"input0", first}}, options); },
              fails_with(ErrorCode::invalid_argument, "does not fit"));
  cudaFree(buffer);
  cudaStreamDestroy(stream);
}

TEST_F(GpuSession, AnyByteButZeroIsTrueInABoolInputOnEitherSide) {
  std::vector<uint8_t> stored(3000);
  std::ranges::generate(stored, [next = uint8_t{0}]() mutable { return next++; });
  std::vector<float> expected(stored.size());
  std::ranges::transform(stored, expected.begin(),
                         [](uint8_t byte) { return byte != 0 ? 1.0F : 0; });
  const Tensor on_host(DataType::boolean, {std::ssize(stored)}, stored.data());
  ModelBuilder builder;
  builder.output(builder.node("Cast", {builder.input(on_host)}, {{"to", int64_t{1}}}));
  const uint64_t limit =
      builder.load({{.device = gpu}})->plan({{"input0", on_host.shape()}}).total_bytes;
  const auto program = builder.load({{.device = gpu, .memory_limit = limit}});
  void* buffer = nullptr;
  ASSERT_EQ(cudaMalloc(&buffer, stored.size()), cudaSuccess);
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  cudaMemcpyAsync(buffer, stored.data(), stored.size(), cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(stream);

  const Tensor on_device(DataType::boolean, on_host.shape(), buffer, {}, gpu);
  for (const Tensor& input : {on_host, on_device}) {
    const Tensor output = program->run({{"input0", input}}).front();
    EXPECT_TRUE(std::ranges::equal(output.values<float>(), expected)) << input.device().name();
  }
  StreamCounts counts;
  program->run({{"input0", on_device}}, {.stream = stream, .outputs_on_device = true},
               {.counts = &counts});
  EXPECT_EQ(counts.waits + counts.downloaded_bytes, 0);
  std::vector<uint8_t> afterwards(stored.size());
  cudaMemcpyAsync(afterwards.data(), buffer, stored.size(), cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  EXPECT_EQ(afterwards, stored);
  EXPECT_EQ(stored[255], 255);
  cudaStreamDestroy(stream);
  cudaFree(buffer);
}

TEST_F(GpuSession, AUsersKernelMayWriteTrueAsAByteOfOnes) {
  class AllOnes final : public CustomKernel {
    void run(const KernelCall& call) const override {
      const std::vector<uint8_t> ones(call.outputs[0].byte_count(), 255);
      cudaMemcpyAsync(call.outputs[0].data(), ones.data(), ones.size(), cudaMemcpyHostToDevice,
                      static_cast<cudaStream_t>(call.stream));
      cudaStreamSynchronize(static_cast<cudaStream_t>(call.stream));
    }
  };
  const Registration registration = register_kernel(
      {.op = "IsNaN", .name = "ones", .device = DeviceKind::cuda, .create = [](const NodeInfo&) {
         return std::make_unique<AllOnes>();
       }});
  ModelBuilder builder;
  builder.output(
      builder.node("Cast", {builder.node("IsNaN", {builder.input({2, 3})})}, {{"to", int64_t{1}}}));
  EXPECT_THAT(builder.run({{.device = gpu}})[0].values<float>(), testing::Each(1));
}

TEST_F(GpuSession, ShapeArithmeticStaysOnTheHost) {
  ModelBuilder builder;
  const ValueId x = builder.input({4, 6});
  const ValueId shape = builder.node(
      "Div", {builder.node("Mul", {builder.node("Shape", {x}), builder.integers({2, 1})}),
              builder.integers({1, 2})});
  builder.output(builder.node("Relu", {builder.node("Reshape", {x, shape})}));
  StreamCounts counts;
  EXPECT_EQ(builder.load({{.device = gpu}})
                ->run(builder.inputs(), {}, {.counts = &counts})
                .front()
                .shape(),
            Shape({8, 3}));
  EXPECT_EQ(counts.launches, 2);  // The input's upload, and Relu.
  EXPECT_EQ(counts.waits, 1);
}

TEST_F(GpuSession, AnOperatorWithNoKernelRunsOnTheCpuAndIsListed) {
  ModelBuilder builder;
  const ValueId volume = builder.node(
      "ConvTranspose",
      {builder.node("Neg", {builder.input({1, 30, 9, 10, 10})}), builder.weight({30, 4, 2, 2, 2})});
  builder.output(builder.node("Relu", {volume}));
  const auto program = builder.load({{.device = gpu}});
  EXPECT_THAT(program->cpu_fallbacks(), ElementsAre("ConvTranspose1"));
  EXPECT_EQ(relative_error(program->run(builder.inputs()), builder.run()), 0);
}

TEST_F(GpuSession, BadDataIsReportedAtItsNodeAndTheNextRunWorks) {
  ModelBuilder builder;
  Tensor index(DataType::int64, {1});
  builder.output(
      builder.node("Relu", {builder.node("Gather", {builder.input({3}), builder.input(index)})}));
  const auto program = builder.load({{.device = gpu}});
  index.values<int64_t>()[0] = 3;
  EXPECT_THAT(
      [&] { program->run(builder.inputs()); },
      fails_with(ErrorCode::invalid_argument, "node 'Gather0' (Gather): an index is out of range"));
  index.values<int64_t>()[0] = 2;
  EXPECT_EQ(relative_error(program->run(builder.inputs()), builder.run()), 0);
}

TEST_F(GpuSession, Tf32IsUsedOnlyWhenAskedFor) {
  ModelBuilder builder;
  builder.output(builder.node("MatMul", {builder.input({256, 256}), builder.weight({256, 256})}));
  const std::vector<Tensor> expected = builder.run_plainly();
  EXPECT_LT(relative_error(builder.run({{.device = gpu}}), expected), 3e-6);
  const double rounded =
      relative_error(builder.run({{.device = gpu, .allow_tf32 = true}}), expected);
  EXPECT_LT(rounded, 2e-3);
  if (device_info(gpu).simulated) {  // Older GPUs have no TF32, and cuBLAS is free not to use it.
    EXPECT_GT(rounded, 3e-5);
  }
}

TEST_F(GpuSession, Tf32CostsAConvolutionNoMoreThanAProduct) {
  ModelBuilder builder;
  builder.output(
      builder.node("Conv", {builder.input({1, 64, 16, 16}), builder.weight({64, 64, 3, 3})}));
  EXPECT_LT(
      relative_error(builder.run({{.device = gpu, .allow_tf32 = true}}), builder.run_plainly()),
      2e-3);
}

TEST_F(GpuSession, MirroringGivesEachRequestItsOwnAnswerInOrder) {
  const MirroredSession session(bundled_model(),
                                create_strategy("", static_cast<int>(list_devices().size()) - 1));
  for (const int count : {0, 1, bundled_pictures}) {
    std::vector<TensorMap> requests(count);
    for (int picture = 0; picture < count; ++picture) {
      requests[picture] = bundled_inputs(picture);
    }
    const std::vector<TensorMap> results = session.run_each(requests);
    ASSERT_EQ(results.size(), count);
    for (int picture = 0; picture < count; ++picture) {
      EXPECT_LT(distance_from_pytorch(results[picture], picture), 5e-4);
    }
  }
}

}  // namespace
}  // namespace tare::internal
