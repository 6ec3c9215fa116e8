// The operators of unary.h, and Clip, on the CPU.
#include <limits>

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
class UnaryCpu final : public Kernel {
 public:
  explicit UnaryCpu(const Node& node) : expression_(make_expression<Operator>(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    MapLoop loop = nullptr;
    Operator::Types::visit(shapes.input(0).type(), [&]<typename T>() { loop = apply<T>; });
    return bind_map(loop, &expression_);
  }

 private:
  template <typename T>
  static void apply(const void* expression, const KernelContext& context, int64_t begin,
                    int64_t end) {
    map_range<T>(*static_cast<const Operator*>(expression), context, begin, end);
  }

  Operator expression_;
};

const auto unary_engines =
    unary::Operators::register_each<EngineRegistration>([]<typename Operator> {
      return EngineBuilder(mapping(Operator::name, create_kernel<UnaryCpu<Operator>>)
                               .types(Operator::Types::values));
    });

class ClipCpu final : public Kernel {
 public:
  explicit ClipCpu(const Node& node)
      : low_(node.attribute("min", -infinity)), high_(node.attribute("max", infinity)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    MapLoop loop = nullptr;
    NumberTypes::visit(shapes.input(0).type(), [&]<typename T>() { loop = apply<T>; });
    return bind_map(loop, this);
  }

 private:
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  template <typename T>
  static void apply(const void* expression, const KernelContext& context, int64_t begin,
                    int64_t end) {
    const auto& kernel = *static_cast<const ClipCpu*>(expression);
    const Inputs inputs = context.inputs();
    const T low = inputs.has(1) ? *elements<T>(inputs[1]) : convert<T>(kernel.low_);
    const T high = inputs.has(2) ? *elements<T>(inputs[2]) : convert<T>(kernel.high_);
    map_range<T>([low, high](T x) { return smaller(larger(x, low), high); }, context, begin, end);
  }

  float low_;
  float high_;
};

TARE_ENGINE = mapping("Clip", create_kernel<ClipCpu>).types(NumberTypes::values);

}  // namespace
}  // namespace tare::internal
