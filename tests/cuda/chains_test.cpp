// Elementwise nodes that share a launch: which of them do, and that nothing else changes.
#include <cstring>

#include "core/base/join.h"
#include "core/device/backend.h"
#include "core/graph/ports.h"
#include "core/run/observer.h"
#include "tare/op.h"
#include "tests/cuda/cuda_test.h"

namespace tare::internal {
namespace {

using testing::ElementsAre;

/// The operators of each launch, as in "Sigmoid, Mul".
class LaunchLog final : public Observer {
 public:
  explicit LaunchLog(Watch watch) : watch_(watch) {}

  Watch watch() const override { return watch_; }
  void before(const Node& node, Inputs /*inputs*/, const Tensor* /*residual*/) override {
    launches.push_back(node.op);
  }
  void chained(std::span<const Step> steps) override {
    launches.back() = join(steps, [](const Step& step) { return step.node().op; });
  }

  std::vector<std::string> launches;

 private:
  Watch watch_;
};

/// Any NaN is as good as another, since compilers may swap the operands that it comes from.
bool have_same_bits(const Tensor& one, const Tensor& other) {
  if (one.type() != DataType::float32 || other.type() != DataType::float32) {
    return describe(one) == describe(other) &&
           std::memcmp(one.data(), other.data(), one.byte_count()) == 0;
  }
  return one.shape() == other.shape() &&
         std::ranges::equal(one.values<float>(), other.values<float>(), [](float a, float b) {
           return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b) ||
                  (std::isnan(a) && std::isnan(b));
         });
}

class Chains : public CudaTest, public ModelBuilder {
 protected:
  void TearDown() override {
    ModelBuilder::operator=({});
    CudaTest::TearDown();
  }

  static std::vector<std::string> launches_of(const ModelBuilder& builder,
                                              Watch watch = Watch::launches) {
    LaunchLog seen(watch);
    builder.load({{.device = gpu}})->run(builder.inputs(), {}, {.observer = &seen});
    return seen.launches;
  }

  /// Holds the bits and the peak to those of the nodes one by one, and the peak to the plan.
  static void expect_as_unchained(const ModelBuilder& builder) {
    const auto chained = builder.load({.session{.device = gpu}, .uses_arenas = false});
    const auto separate =
        builder.load({.session{.device = gpu, .optimize = false}, .uses_arenas = false});
    EXPECT_TRUE(std::ranges::equal(chained->run(builder.inputs()), separate->run(builder.inputs()),
                                   have_same_bits));
    EXPECT_LE(chained->memory().usage().peak_bytes, separate->memory().usage().peak_bytes);

    const auto packed = builder.load({{.device = gpu}});
    EXPECT_TRUE(std::ranges::equal(packed->run(builder.inputs()), separate->run(builder.inputs()),
                                   have_same_bits));
    EXPECT_EQ(packed->memory().usage().peak_bytes,
              packed->plan(shapes_of(builder.inputs())).least_bytes);
  }

  std::vector<std::string> checked_launches() const {
    expect_as_unchained(*this);
    return launches_of(*this);
  }

  /// A tensor that the run owns, and may overwrite.
  ValueId made(const Shape& shape) { return node("Softmax", {input(shape)}); }
};

TEST_F(Chains, ASmallGraphIsOneLaunch) {
  const ValueId x = input({4, 300});
  const ValueId swish = node("Mul", {x, node("Sigmoid", {x})});
  const ValueId shifted = node("Sub", {weight({300}), swish});
  output(node("Where", {node("Less", {shifted, scalar(0.2)}), swish, node("Exp", {shifted})}));
  EXPECT_THAT(checked_launches(), ElementsAre("Sigmoid, Mul, Sub, Less, Exp, Where"));
  EXPECT_LT(relative_error(run({{.device = gpu}}), run_plainly()), 3e-6);
  StreamCounts counts;
  load({{.device = gpu}})->run(inputs(), {}, {.counts = &counts});
  EXPECT_EQ(counts.launches, 1);
}

TEST_F(Chains, EveryOperatorKeepsItsBitsAndItsAttributes) {
  Tensor awkward(DataType::float32, {16});
  std::ranges::copy(Floats{0, -0.0F, 1, -1, 2, 0.5, -2.5, 0.3F, -0.7F, 1e-40F, 90, -90, 3e38F,
                           INFINITY, -INFINITY, NAN},
                    elements<float>(awkward));
  const std::map<std::string, Attributes> attributes{
      {"Selu", {{"alpha", 0.3F}, {"gamma", 1.7F}}},
      {"Gelu", {{"approximate", "tanh"}}},
      {"IsInf", {{"detect_negative", 0}}},
      {"Mod", {{"fmod", 1}}},
      {"Cast", {{"to", static_cast<int64_t>(DataType::boolean)}}}};
  load_backend(DeviceKind::cuda);
  int chained = 0;
  for (const Schema* schema : all_schemas()) {
    const auto engines = engines_for(schema->op, DeviceKind::cuda);
    if (engines.empty() || engines.front()->chains == nullptr ||
        schema->op.starts_with("Bitwise")) {
      continue;
    }
    SCOPED_TRACE(schema->op);
    ModelBuilder builder;
    const ValueId across = builder.input(awkward);
    const ValueId down = builder.input(view_as(awkward, {16, 1}));
    const bool takes_bools = engines.front()->types == std::vector{DataType::boolean};
    std::vector<ValueId> operands{
        builder.node(takes_bools || schema->op == "Where" ? "Less" : "Mul", {across, down})};
    const size_t count = (schema->input_flags(0) & is::repeated) != 0 ? 3 : schema->inputs.size();
    while (operands.size() < count) {
      if (takes_bools) {
        operands.push_back(builder.node("Greater", {down, builder.input({16})}));
      } else if (schema->op == "Clip") {
        operands.push_back(builder.input(Shape()));
      } else {
        operands.push_back(operands.size() == 1 ? across : down);
      }
    }
    const auto own = attributes.find(schema->op);
    builder.output(
        builder.node(schema->op, operands, own != attributes.end() ? own->second : Attributes()));
    builder.model().graph.nodes.back().opset = schema->first_opset;
    expect_as_unchained(builder);
    EXPECT_THAT(launches_of(builder).back(), testing::EndsWith(", " + schema->op));
    ++chained;
  }
  EXPECT_GE(chained, 60);
}

TEST_F(Chains, ResultsThatAreReadLaterAreStored) {
  const ValueId centre = node("Add", {made({5, 8}), scalar(1)});
  const ValueId half = node("Mul", {made({5, 8}), scalar(0.5)});
  output(node("Concat", {node("Sub", {centre, half}), node("Add", {centre, half})}, {{"axis", 0}}));
  EXPECT_THAT(checked_launches(),
              ElementsAre("Softmax", "Add", "Softmax", "Mul, Sub, Add", "Concat"));
}

TEST_F(Chains, ASmallOperandsWorkIsNotRepeatedOverABroadcast) {
  const ValueId x = input({6, 40});
  const ValueId scale = node("Sqrt", {node("Add", {input({6, 1}), scalar(2)})});
  output(node("Mul", {node("Div", {x, scale}), weight({40})}));
  EXPECT_THAT(checked_launches(), ElementsAre("Add, Sqrt", "Div, Mul"));
}

TEST_F(Chains, ChannelsLastIsKeptAndOverwritten) {
  const ValueId x = node("Conv", {input({2, 8, 20, 20}), weight({8, 8, 1, 1})});
  const ValueId gated = node("Mul", {x, node("Sigmoid", {x})});
  const ValueId mixed = node("Sub", {node("Mul", {gated, weight({8, 1, 1})}), input({20, 20})});
  output(node("GlobalMaxPool", {node("Conv", {mixed, weight({1, 8, 1, 1})})}));
  EXPECT_THAT(checked_launches(), ElementsAre("tare.Reorder", "Conv", "Sigmoid, Mul, Mul, Sub",
                                              "Conv", "GlobalMaxPool"));
  const MemoryPlan plan = load({{.device = gpu}})->plan(shapes_of(inputs()));
  EXPECT_EQ(std::ranges::count(plan.tensors, "Sub4", &PlannedTensor::name), 0);
}

TEST_F(Chains, AnEpilogueKeepsItsNodes) {
  const ValueId product = node("MatMul", {input({4, 30}), weight({30, 20})});
  output(node("Neg", {node("Tanh", {node("Relu", {node("Add", {product, weight({20})})})})}));
  EXPECT_THAT(launches_of(*this), ElementsAre("MatMul", "Tanh, Neg"));
}

TEST_F(Chains, ShapeArithmeticStaysOnTheHostAndGivesAChainItsConstant) {
  const ValueId x = input({4, 60});
  const ValueId size = node("Cast", {node("Size", {x})}, {{"to", 1}});
  const ValueId scale = node("Reciprocal", {node("Sqrt", {size})});
  output(node("Tanh", {node("Mul", {x, scale})}));
  EXPECT_THAT(checked_launches(), ElementsAre("Mul, Tanh"));
  StreamCounts counts;
  load({{.device = gpu}})->run(inputs(), {}, {.counts = &counts});
  EXPECT_EQ(counts.uploaded_bytes, inputs().at("input0").byte_count());
}

TEST_F(Chains, OneEndsWhereItWouldHoldMoreMemory) {
  const ValueId x = input({64, 64});
  const ValueId y = input({64, 64});
  const ValueId flags = node("Greater", {made({64, 64}), scalar(0.01)});
  output(flags);
  output(node("Less", {x, y}));
  output(x);
  output(y);
  // The second result needs its room only once the first has freed four times as much.
  EXPECT_THAT(checked_launches(), ElementsAre("Softmax", "Greater", "Less"));
}

TEST_F(Chains, ALongOneIsSplitWhereItRunsOutOfRoom) {
  ValueId sum = input({3, 8});
  for (int term = 0; term < 20; ++term) {
    sum = node("Sub", {sum, input({8})});
  }
  for (int step = 0; step < 70; ++step) {
    sum = node("Sin", {sum});
  }
  output(sum);
  EXPECT_THAT(checked_launches(), testing::SizeIs(5));
}

TEST_F(Chains, AnErrorNamesItsOwnNode) {
  output(node("Neg", {node("Add", {node("Abs", {node("Exp", {input({3, 4})})}), input({5})})}));
  EXPECT_THAT([&] { run({{.device = gpu}}); },
              fails_with(ErrorCode::invalid_argument, "node 'Add2' (Add)"));
}

TEST_F(Chains, AnObserverOfEveryNodeSeesEachByItself) {
  output(node("Abs", {node("Exp", {input({3, 4})})}));
  EXPECT_THAT(launches_of(*this, Watch::every_node), ElementsAre("Exp", "Abs"));
}

class CopyOnGpu final : public CustomKernel {
 public:
  void run(const KernelCall& call) const override {
    cudaMemcpyAsync(call.outputs[0].data(), call.inputs[0].data(), call.inputs[0].byte_count(),
                    cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(call.stream));
  }
};

TEST_F(Chains, AUsersKernelIsStillRun) {
  const Registration kernel = register_kernel(
      {.op = "Exp", .name = "copy", .device = DeviceKind::cuda, .create = [](const NodeInfo&) {
         return std::make_unique<CopyOnGpu>();
       }});
  output(node("Neg", {node("Exp", {node("Neg", {input({300})})})}));
  EXPECT_THAT(launches_of(*this), ElementsAre("Neg", "Exp", "Neg"));
  EXPECT_TRUE(have_same_bits(run({{.device = gpu}})[0], inputs().at("input0")));
}

TEST_F(Chains, ACallersTensorNeedNotBeAligned) {
  output(node("Neg", {node("Exp", {input({256})})}));
  ModelBuilder shifter;
  shifter.output(shifter.node("Concat", {shifter.input({1}), shifter.input(inputs().at("input0"))},
                              {{"axis", 0}}));
  const Tensor shifted =
      shifter.load({{.device = gpu}})->run(shifter.inputs(), {.outputs_on_device = true}).front();
  const auto program = load({{.device = gpu}});
  EXPECT_TRUE(
      have_same_bits(program->run({{"input0", view_as(shifted, {256}, Layout::row_major, 1)}})[0],
                     program->run(inputs())[0]));
}

/// Elementwise nodes over operands that broadcast in every way, in both layouts, among views and
/// other nodes.
class ElementwiseGraph : public ModelBuilder {
 public:
  explicit ElementwiseGraph(unsigned seed) : choices_(seed) {
    full_ = {1 + pick(2), 3 + pick(2), 2 + pick(3), 3 + pick(2)};
    floats_.push_back(node("Softmax", {input(full_)}));
    floats_.push_back(node("Conv", {input(full_), input({full_[1], full_[1], 1, 1})},
                           {{"kernel_shape", Integers{1, 1}}}));
    floats_.push_back(node("Transpose", {node("Transpose", {input(full_)})}));
    output(floats_[1]);  // So that no epilogue rounds otherwise.
    std::swap(floats_.back(), floats_[pick(3)]);
    for (int64_t count = 3 + pick(40); count > 0; --count) {
      grow();
    }
    // Nothing is left for the passes to remove, which would lower the peak.
    for (const std::vector<ValueId>* values : {&floats_, &bools_}) {
      for (const ValueId id : *values) {
        if (!read_.contains(id) || pick(8) == 0) {
          output(id);
        }
      }
    }
  }

 private:
  int64_t pick(int64_t count) { return static_cast<int64_t>(choices_() % count); }
  const char* one_of(std::initializer_list<const char*> ops) {
    return ops.begin()[pick(std::ssize(ops))];
  }

  ValueId earlier(const std::vector<ValueId>& values) {
    const ValueId id = pick(2) == 0 ? values.back() : values[pick(std::ssize(values))];
    return *read_.insert(id).first;
  }

  ValueId operand() {
    if (pick(2) == 0) {
      return earlier(floats_);
    }
    Shape shape;
    for (int64_t axis = pick(5); axis < 4; ++axis) {
      shape.push_back(pick(2) == 0 ? 1 : full_[static_cast<int>(axis)]);
    }
    return pick(2) == 0 ? weight(shape) : input(shape);
  }

  /// In either order.
  std::vector<ValueId> pair() {
    std::vector<ValueId> operands{earlier(floats_), operand()};
    std::swap(operands[0], operands[pick(2)]);
    return operands;
  }

  void grow() {
    const int64_t kind = pick(bools_.empty() ? 10 : 13);
    if (kind < 2) {
      floats_.push_back(node(one_of({"Tanh", "Neg", "Sigmoid", "Abs"}), {earlier(floats_)}));
    } else if (kind < 6) {
      const std::vector<ValueId> operands = pair();
      floats_.push_back(node(one_of({"Add", "Sub", "Mul", "Div", "PRelu"}), operands));
    } else if (kind == 6) {
      floats_.push_back(
          node(one_of({"Sum", "Max", "Min"}), {operand(), earlier(floats_), operand()}));
    } else if (kind == 7) {
      floats_.push_back(node("Clip", {earlier(floats_), pick(2) == 0 ? no_value : scalar(-0.4),
                                      pick(2) == 0 ? no_value : input(Shape())}));
    } else if (kind == 8) {
      floats_.push_back(node("Reshape", {earlier(floats_), integers({0, 0, 0, 0})}));
    } else if (kind == 9) {
      const std::vector<ValueId> operands = pair();
      bools_.push_back(node(one_of({"Less", "GreaterOrEqual"}), operands));
    } else if (kind == 10) {
      bools_.push_back(node(one_of({"And", "Xor", "Equal"}), {earlier(bools_), earlier(bools_)}));
    } else if (kind == 11) {
      floats_.push_back(node("Cast", {earlier(bools_)}, {{"to", 1}}));
    } else {
      floats_.push_back(node("Where", {earlier(bools_), operand(), operand()}));
    }
  }

  std::mt19937 choices_;
  Shape full_;
  std::vector<ValueId> floats_;
  std::vector<ValueId> bools_;
  std::set<ValueId> read_;
};

TEST_F(Chains, RandomGraphsKeepTheirBitsAndNeedNoMoreMemory) {
  const auto open = ElementwiseGraph(0).load({{.device = gpu}});
  size_t launches = 0;
  size_t nodes = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    ElementwiseGraph graph(seed);
    expect_as_unchained(graph);
    launches += launches_of(graph).size();
    nodes += graph.model().graph.nodes.size();
  }
  EXPECT_LT(launches, nodes * 3 / 4);
}

}  // namespace
}  // namespace tare::internal
