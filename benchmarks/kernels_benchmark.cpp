// The matrix product and each class of convolution, on one thread, beside the core's FMA peak.
// FLOP/s count the direct method's operations, so Winograd can pass the peak.
#include <benchmark/benchmark.h>

#include <chrono>

#include "benchmarks/fma_peak.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "tests/support/model_builder.h"

namespace tare::internal {
namespace {

void report(benchmark::State& state, int64_t multiplications) {
  const double operations = 2.0 * static_cast<double>(multiplications);
  constexpr auto rate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["FLOP"] = {operations, rate};
  state.counters["% of peak"] = {100 * operations / measure_fma_peak(), rate};
}

void gemm(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const int64_t depth = state.range(1);
  const int64_t columns = state.range(2);
  std::mt19937 random(1);  // NOLINT(cert-*): the same in every run.
  const Tensor a = random_tensor({rows, depth}, random);
  const Tensor packed = random_tensor({PackedLayout(depth, columns).size()}, random);
  Tensor c(DataType::float32, {rows, columns});
  ThreadPool threads(1);
  const GemmBlocks blocks(rows, depth, columns, threads);
  for ([[maybe_unused]] auto iteration : state) {
    multiply({rows, depth, columns, elements<float>(a), depth, elements<float>(packed),
              elements<float>(c), columns},
             blocks, threads);
  }
  report(state, rows * depth * columns);
}

BENCHMARK(gemm)
    ->ArgNames({"rows", "depth", "columns"})
    ->Args({96, 256, 256})
    ->Args({128, 768, 3072})
    ->Args({1000, 12544, 1024})
    ->Args({3136, 64, 256})
    ->Args({49, 2048, 512})
    ->Args({3136, 144, 24});

/// Leaves out the changes of layout around the step.
class StepTimer final : public Observer {
 public:
  explicit StepTimer(benchmark::State& state) : state_(state) {}

  void before(const Node& /*node*/, Inputs /*inputs*/, const Tensor* /*residual*/) override {
    start_ = Clock::now();
  }
  void after(const Node& node, std::span<const Tensor> /*outputs*/) override {
    if (node.op != "tare.Reorder") {
      state_.SetIterationTime(std::chrono::duration<double>(Clock::now() - start_).count());
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  benchmark::State& state_;
  Clock::time_point start_;
};

struct Layer {
  const char* name;
  const char* engine;
  Shape input;
  Shape weights;
  int64_t stride = 1;
  bool transposed = false;
};

void convolution(benchmark::State& state, const Layer& layer) {
  const int64_t groups = layer.input[1] / layer.weights[layer.transposed ? 0 : 1];
  ModelBuilder builder;
  builder.output(builder.node(layer.transposed ? "ConvTranspose" : "Conv",
                              {builder.input(layer.input), builder.weight(layer.weights)},
                              {{"strides", Integers(2, layer.stride)},
                               {"pads", Integers(4, (layer.weights[2] - 1) / 2)},
                               {"group", groups}}));
  const auto program = builder.load({{.threads = 1}, {layer.engine}});
  const Shape output = program->run(builder.inputs()).front().shape();
  StepTimer timer(state);
  for ([[maybe_unused]] auto iteration : state) {
    program->run(builder.inputs(), {}, {&timer});
  }
  const Shape& pixels = layer.transposed ? layer.input : output;
  report(state, pixels[0] * pixels[2] * pixels[3] * layer.weights.element_count());
}

const bool registered = [] {
  for (const Layer& layer : std::initializer_list<Layer>{
           {"pointwise", "direct", {1, 512, 28, 28}, {128, 512, 1, 1}},
           {"stem", "direct", {1, 3, 224, 224}, {64, 3, 7, 7}, 2},
           {"strided", "direct", {1, 128, 56, 56}, {128, 128, 3, 3}, 2},
           {"grouped", "direct", {1, 256, 28, 28}, {256, 8, 3, 3}},
           {"depthwise", "depthwise", {1, 144, 56, 56}, {144, 1, 3, 3}},
           {"transposed", "direct", {100, 256, 14, 14}, {256, 256, 2, 2}, 2, true},
           {"3x3/64@56", "direct", {1, 64, 56, 56}, {64, 64, 3, 3}},
           {"3x3/64@56", "winograd2", {1, 64, 56, 56}, {64, 64, 3, 3}},
           {"3x3/64@56", "winograd4", {1, 64, 56, 56}, {64, 64, 3, 3}},
           {"3x3/256@200x272", "winograd4", {1, 256, 200, 272}, {256, 256, 3, 3}},
           {"3x3/256@100x14", "winograd4", {100, 256, 14, 14}, {256, 256, 3, 3}},
       }) {
    benchmark::RegisterBenchmark(fmt::format("convolution/{}/{}", layer.name, layer.engine).c_str(),
                                 convolution, layer)
        ->UseManualTime();
  }
  return true;
}();

}  // namespace
}  // namespace tare::internal
