// The operators of unary.h, and Clip, on the CPU.
#include <limits>

#include "ops/cpu/vector_math.h"
#include "ops/elementwise/map_cpu.h"
#include "ops/elementwise/unary.h"

namespace tare::internal {
namespace {

EngineBuilder mapping(std::string op, decltype(Engine::create) create) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .layouts(Reads::any, Writes::like_input)
      .in_place();
}

template <typename Operator>
class UnaryCpu final : public SimpleKernel {
 public:
  explicit UnaryCpu(const Node& node) : expression_(make_expression<Operator>(node)) {}

  void run(KernelContext& context) const override {
    Operator::Types::visit(context.input(0).type(),
                           [&]<typename T>() { map_elements<T>(context, expression_); });
  }

 private:
  Operator expression_;
};

const auto unary_engines =
    unary::Operators::register_each<EngineRegistration>([]<typename Operator> {
      return EngineBuilder(mapping(Operator::name, create_kernel<UnaryCpu<Operator>>)
                               .types(Operator::Types::values));
    });

template <VectorFunction function>
class VectorUnary final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    context.threads().for_ranges(output.element_count(), 2, [&](int64_t begin, int64_t end) {
      map_row(function, elements<float>(context.input(0)) + begin, end - begin,
              elements<float>(output) + begin);
    });
  }
};

template <VectorFunction function>
EngineBuilder vectorised(std::string op) {
  return mapping(std::move(op), create_kernel<VectorUnary<function>>)
      .named("simd", 10)
      .types(Float32Type::values);
}

std::optional<std::string> unless_exact(const EngineRequest& request) {
  if (unary::Gelu(request.node).approximate) {
    return "takes only the exact form";
  }
  return std::nullopt;
}

TARE_ENGINE = vectorised<VectorFunction::exp>("Exp");
TARE_ENGINE = vectorised<VectorFunction::erf>("Erf");
TARE_ENGINE = vectorised<VectorFunction::sigmoid>("Sigmoid");
TARE_ENGINE = vectorised<VectorFunction::gelu>("Gelu").unless(unless_exact);

class ClipCpu final : public SimpleKernel {
 public:
  explicit ClipCpu(const Node& node)
      : low_(node.attribute("min", -infinity)), high_(node.attribute("max", infinity)) {}

  void run(KernelContext& context) const override {
    NumberTypes::visit(context.input(0).type(), [&]<typename T>() {
      const Inputs inputs = context.inputs();
      const T low = inputs.has(1) ? *elements<T>(inputs[1]) : convert<T>(low_);
      const T high = inputs.has(2) ? *elements<T>(inputs[2]) : convert<T>(high_);
      map_elements<T>(context, [low, high](T x) { return smaller(larger(x, low), high); });
    });
  }

 private:
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  float low_;
  float high_;
};

TARE_ENGINE = mapping("Clip", create_kernel<ClipCpu>).types(NumberTypes::values);

}  // namespace
}  // namespace tare::internal
