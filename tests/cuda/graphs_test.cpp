// Launches that repeat are replayed as graphs, and give the bits that they give one by one.
#include <future>

#include "tare/op.h"
#include "tests/cuda/callers_stream.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t row_length = 300;

/// Three layers over rows of `row_length`.
ModelBuilder perceptron() {
  ModelBuilder builder;
  ValueId x = builder.input({4, row_length});
  for (int layer = 0; layer < 3; ++layer) {
    x = builder.node("Softmax",
                     {builder.node("MatMul", {x, builder.weight({row_length, row_length})})});
  }
  builder.output(x);
  return builder;
}

TensorMap rows_for(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  return {{"input0", random_tensor({count, row_length}, random)}};
}

StreamCounts warm_counts(const Program& program, const TensorMap& inputs) {
  StreamCounts counts;
  for (int run = 0; run < 4; ++run) {
    program.run(inputs, {}, {.counts = &counts});
  }
  return counts;
}

Tensor downloaded(const Tensor& tensor, cudaStream_t stream) {
  Tensor copy(tensor.type(), tensor.shape());
  cudaMemcpyAsync(copy.data(), tensor.data(), copy.byte_count(), cudaMemcpyDeviceToHost, stream);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  return copy;
}

using Graphs = CudaTest;

TEST_F(Graphs, AWarmRunIsAnUploadAGraphAndADownload) {
  const ModelBuilder builder = perceptron();
  const auto program = builder.load({{.device = gpu}});
  const StreamCounts with = warm_counts(*program, builder.inputs());
  const StreamCounts without =
      warm_counts(*builder.load({{.device = gpu, .graphs = false}}), builder.inputs());
  EXPECT_THAT(program->graph_failure(), IsEmpty());
  EXPECT_EQ(with.submissions, 3);
  EXPECT_EQ(with.waits, 1);
  EXPECT_EQ(with.launches, 6);
  EXPECT_EQ(without.submissions, 8);
}

TEST_F(Graphs, TakeInPositionsThatFollowFromShapes) {
  ModelBuilder builder;
  const ValueId x = builder.node("Softmax", {builder.input({row_length})});
  const auto index = [&](int64_t value) {
    return builder.node("Squeeze", {builder.integers({value})});
  };
  const ValueId backwards = builder.node(
      "Range", {builder.node("Sub", {builder.node("Size", {x}), index(1)}), index(-1), index(-1)});
  builder.output(builder.node("Gather", {x, backwards}));
  const auto program = builder.load({{.device = gpu}});
  EXPECT_EQ(warm_counts(*program, builder.inputs()).submissions, 3);
  EXPECT_LT(relative_error(program->run(builder.inputs()), builder.run()), 1e-6);
}

TEST_F(Graphs, GiveTheSameBitsUnderChangingShapesAndDataAndATightLimit) {
  for_each_ordering([] {
    const ModelBuilder builder = perceptron();
    const auto plain = builder.load({{.device = gpu, .graphs = false}});
    const uint64_t limit = plain->plan({{"input0", {6, row_length}}}).total_bytes;
    for (const auto memory_limit : {std::optional<uint64_t>(), std::optional(limit)}) {
      const auto program = builder.load({{.device = gpu, .memory_limit = memory_limit}});
      for (unsigned run = 0; run < 12; ++run) {
        const TensorMap inputs = rows_for(run % 3 == 0 ? 6 : 2, run);
        EXPECT_EQ(relative_error(program->run(inputs), plain->run(inputs)), 0) << run;
      }
      EXPECT_EQ(warm_counts(*program, rows_for(6, 0)).submissions, 3);
    }
  });
}

TEST_F(Graphs, ConcurrentRunsGiveTheSameBits) {
  const ModelBuilder builder = perceptron();
  const auto plain = builder.load({{.device = gpu, .graphs = false}});
  const auto program = builder.load({{.device = gpu}});
  std::vector<std::future<void>> threads(4);
  for (unsigned thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::async(std::launch::async, [&, thread] {
      const TensorMap inputs = rows_for(2, thread);
      const std::vector<Tensor> expected = plain->run(inputs);
      for (int run = 1; run <= 20; ++run) {
        EXPECT_EQ(relative_error(program->run(inputs), expected), 0);
        if (run % 9 == 0) {
          program->trim();
        }
      }
    });
  }
  std::ranges::for_each(threads, &std::future<void>::get);
  EXPECT_THAT(program->graph_failure(), IsEmpty());
}

TEST_F(Graphs, NeverUseTheInputsOrOutputsOfAnEarlierRun) {
  const ModelBuilder builder = perceptron();
  const auto plain = builder.load({{.device = gpu, .graphs = false}});
  const auto program = builder.load({{.device = gpu}});
  const CallersStream stream;
  const RunOptions on_device{.stream = stream.get(), .outputs_on_device = true};
  const std::array inputs{TensorMap{{"input0", plain->run(rows_for(2, 1), on_device).front()}},
                          TensorMap{{"input0", plain->run(rows_for(2, 2), on_device).front()}}};
  std::vector<Tensor> kept;
  for (const TensorMap& input : {inputs[0], inputs[1], inputs[0], inputs[1]}) {
    StreamCounts counts;
    for (int run = 0; run < 3; ++run) {
      program->run(input, on_device, {.counts = &counts});
    }
    EXPECT_EQ(counts.submissions, 1);
    kept.push_back(program->run(input, on_device).front());
  }
  for (size_t index = 0; index < kept.size(); ++index) {
    EXPECT_EQ(
        relative_error({downloaded(kept[index], stream.get())}, plain->run(inputs[index % 2])), 0);
  }
}

TEST_F(Graphs, StayRightWhenTheirMemoryIsGivenBackAndMappedAgain) {
  const ModelBuilder builder = perceptron();
  const auto program = builder.load({{.device = gpu}});
  const TensorMap inputs = rows_for(1024, 0);
  const std::vector<Tensor> expected = program->run(inputs);
  for (int run = 0; run < 3; ++run) {
    program->memory().trim();  // As another session's trim does. It leaves the graphs.
    EXPECT_EQ(relative_error(program->run(inputs), expected), 0);
  }
}

TEST_F(Graphs, BadDataIsStillReportedAtItsNode) {
  ModelBuilder builder;
  Tensor first(DataType::int64, {100});
  Tensor second(DataType::int64, {100});
  const ValueId values = builder.input({300});
  builder.output(builder.node(
      "Gather", {builder.node("Gather", {values, builder.input(first)}), builder.input(second)}));
  std::ranges::fill(first.values<int64_t>(), 5);
  std::ranges::fill(second.values<int64_t>(), 7);
  const auto program = builder.load({{.device = gpu}});
  EXPECT_EQ(warm_counts(*program, builder.inputs()).submissions, 5);

  second.values<int64_t>()[50] = 100;
  EXPECT_THAT([&] { program->run(builder.inputs()); },
              fails_with(ErrorCode::invalid_argument, "Gather1", "out of range"));
  second.values<int64_t>()[50] = 99;
  EXPECT_EQ(relative_error(program->run(builder.inputs()), builder.run()), 0);
}

TEST_F(Graphs, ADetectorGivesTheSameBits) {
  const Session plain(bundled_model(), {.device = gpu, .graphs = false});
  const Session session(bundled_model(), {.device = gpu});
  const auto listed = [](const TensorMap& outputs) {
    return std::vector{outputs.at("boxes"), outputs.at("scores"), outputs.at("masks")};
  };
  const std::array expected{listed(plain.run(bundled_inputs(0))),
                            listed(plain.run(bundled_inputs(1)))};
  for (const int picture : {0, 0, 0, 1, 0}) {
    EXPECT_EQ(relative_error(listed(session.run(bundled_inputs(picture))), expected[picture]), 0);
  }
}

/// A copy that counts its calls, and may wait for itself, as a captured kernel must not.
class CountedCopy final : public CustomKernel {
 public:
  CountedCopy(int& calls, bool waits) : calls_(calls), waits_(waits) {}

  void run(const KernelCall& call) const override {
    ++calls_;
    auto* stream = static_cast<cudaStream_t>(call.stream);
    cudaMemcpyAsync(call.outputs[0].data(), call.inputs[0].data(), call.inputs[0].byte_count(),
                    cudaMemcpyDeviceToDevice, stream);
    if (waits_) {
      cudaStreamSynchronize(stream);
    }
  }

 private:
  int& calls_;
  bool waits_;
};

class GraphsWithAUsersKernel : public CudaTest {
 protected:
  static constexpr int runs = 8;

  /// Runs it between two of tare's kernels, and gives the program's `graph_failure`.
  std::string run_between(bool capturable, bool waits) {
    const Registration definition = register_operator({.op = "test.Copy"});
    const Registration kernel = register_kernel(
        {.op = "test.Copy",
         .name = "counted",
         .device = DeviceKind::cuda,
         .create = [&](const NodeInfo&) { return std::make_unique<CountedCopy>(calls, waits); },
         .capturable = capturable});
    ModelBuilder builder;
    const ValueId negated = builder.node("Neg", {builder.input({2, row_length})});
    builder.output(builder.node("Neg", {builder.node("test.Copy", {negated})}));
    const auto program = builder.load({{.device = gpu}});
    for (unsigned run = 0; run < runs; ++run) {
      const TensorMap inputs = rows_for(2, run);
      EXPECT_EQ(relative_error(program->run(inputs), {inputs.at("input0")}), 0) << run;
    }
    return program->graph_failure();
  }

  int calls = 0;
};

TEST_F(GraphsWithAUsersKernel, ItIsCalledInEveryRunUnlessItSaysOtherwise) {
  EXPECT_THAT(run_between(false, true), IsEmpty());
  EXPECT_EQ(calls, runs);
}

TEST_F(GraphsWithAUsersKernel, ItIsCapturedIfItMayBe) {
  EXPECT_THAT(run_between(true, false), IsEmpty());
  EXPECT_LE(calls, 3);
}

TEST_F(GraphsWithAUsersKernel, IfItSpoilsTheCaptureTheRunsGoOnAndSoonStopTrying) {
  EXPECT_THAT(run_between(true, true), HasSubstr("CUDA error 901"));
  EXPECT_EQ(calls, runs + 3);
}

}  // namespace
}  // namespace tare::internal
