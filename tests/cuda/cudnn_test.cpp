// The engine `cudnn`, which a session must ask for by name.
#include "core/op/engine.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

class Cudnn : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    load_backend(DeviceKind::cuda);
    if (std::ranges::count(engines_for("Conv"), "cudnn", &Engine::name) == 0) {
      GTEST_SKIP() << "tare was built without cuDNN's headers";
    }
  }

  static constexpr int convolution_count = 6;

  static ModelBuilder convolutions() {
    ModelBuilder builder;
    const auto conv = [&](ValueId x, const Shape& weights, Attributes attributes, bool has_bias) {
      std::vector inputs{x, builder.weight(weights)};
      inputs.resize(has_bias ? 3 : 2, builder.weight({weights[0]}));
      return builder.node("Conv", inputs, std::move(attributes));
    };
    const Attributes padded{{"pads", Integers{1, 1, 1, 1}}};
    const ValueId first =
        builder.node("Relu", {conv(builder.input({2, 3, 13, 12}), {8, 3, 3, 3}, padded, true)});
    const ValueId sum = builder.node("Add", {conv(first, {8, 8, 3, 3}, padded, false), first});
    builder.output(conv(sum, {6, 4, 3, 2}, {{"group", 2}, {"pads", Integers{0, 2, 1, 0}}}, true));
    builder.output(conv(sum, {8, 1, 3, 3}, {{"group", 8}, {"dilations", Integers{2, 1}}}, true));
    builder.output(conv(sum, {4, 8, 3, 3},
                        {{"strides", Integers{2, 3}}, {"pads", Integers{1, 1, 1, 1}}}, false));
    builder.output(conv(sum, {4, 8, 1, 1}, {{"strides", Integers{2, 2}}}, true));
    return builder;
  }

  static double error_with(SessionOptions options, int runs = 1) {
    const ModelBuilder builder = convolutions();
    options.device = gpu;
    const auto program = builder.load({options, {"cudnn"}});
    double worst = 0;
    for (int run = 0; run < runs; ++run) {
      worst =
          std::max(worst, relative_error(program->run(builder.inputs()), builder.run_plainly()));
    }
    EXPECT_THAT(program->graph_failure(), testing::IsEmpty());
    return worst;
  }
};

TEST_F(Cudnn, GivesThePlainAnswersInEachPrecisionAndInAGraph) {
  EXPECT_LT(error_with({}, 4), 1e-5);
  EXPECT_LT(error_with({.allow_tf32 = true}), 4e-3);
  EXPECT_LT(error_with({.precision = DataType::float16}, 4), 4e-3);
  EXPECT_LT(error_with({.precision = DataType::bfloat16}), 4e-2);
}

#ifdef TARE_SIMULATED_CUDA
TEST_F(Cudnn, RunsOnlyByNameAndPlansEachFormOnce) {
  convolutions().run({{.device = gpu}});
  EXPECT_EQ(cudasim::counts().convolutions, 0);
  const int64_t before = cudasim::counts().searches;
  error_with({.graphs = false}, 3);
  EXPECT_EQ(cudasim::counts().convolutions, 3 * convolution_count);
  // For each, a plan whose workspace is too large comes first.
  EXPECT_EQ(cudasim::counts().searches - before, 2 * convolution_count);
}

TEST_F(Cudnn, LeavesToOurOwnEngineWhatItCannotPlan) {
  cudasim::fail_calls({"cudnnBackendFinalize"}, 0);
  EXPECT_LT(error_with({}), 1e-5);
  EXPECT_EQ(cudasim::counts().convolutions, convolution_count - 1);
}

TEST_F(Cudnn, IsNotMissedIfItIsTooOld) {
  start_over({.has_cudnn = false});
  EXPECT_LT(error_with({}), 1e-5);
  EXPECT_EQ(cudasim::counts().convolutions, 0);
  EXPECT_THAT(log, testing::Contains(testing::HasSubstr("found no cuDNN 9")));
}
#endif

}  // namespace
}  // namespace tare::internal
