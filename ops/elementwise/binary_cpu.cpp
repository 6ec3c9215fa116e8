// The operators of binary.h, and Where, on the CPU.
#include "ops/elementwise/binary.h"
#include "ops/elementwise/broadcast.h"
#include "ops/elementwise/map_cpu.h"

namespace tare::internal {
namespace {

EngineBuilder broadcasting(std::string op, decltype(Engine::create) create) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .layouts(Reads::any_everywhere, Writes::like_input)
      .in_place(2);
}

template <typename Operator>
class BinaryCpu final : public Kernel {
 public:
  explicit BinaryCpu(const Node& node) : expression_(make_expression<Operator>(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    CombineLoop loop = nullptr;
    bool divides = false;
    Operator::Types::visit(shapes.input(0).type(), [&]<typename T>() {
      loop = combine_run<T, T, Operator>;
      divides = Operator::divides && std::is_integral_v<T>;
    });
    return bind_combination(shapes, loop, &expression_, divides);
  }

 private:
  Operator expression_;
};

constexpr auto describe_engine = []<typename Operator> {
  return EngineBuilder(broadcasting(Operator::name, create_kernel<BinaryCpu<Operator>>)
                           .types(Operator::Types::values));
};

const auto binary_engines =
    binary::HostOperators::register_each<EngineRegistration>(describe_engine);
const auto variadic_engines =
    binary::VariadicOperators::register_each<EngineRegistration>(describe_engine);

class PowCpu final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    CombineLoop loop = nullptr;
    binary::Pow::Types::visit(shapes.input(0).type(), [&]<typename T>() {
      NumberTypes::visit(shapes.input(1).type(), [&]<typename Exponent>() {
        loop = combine_run<T, Exponent, binary::Pow>;
      });
    });
    return bind_combination(shapes, loop, &expression_, false);
  }

 private:
  binary::Pow expression_;
};

TARE_ENGINE = broadcasting("Pow", create_kernel<PowCpu>).types(binary::Pow::Types::values);

class WhereCpu final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    decltype(&choose<uint8_t>) loop = nullptr;
    visit_by_size(shapes.output(0).type(), [&]<typename T>() { loop = choose<T>; });
    return {[loop, walk = where_walk(shapes)](KernelContext& context) { loop(walk, context); }};
  }

 private:
  using Offsets = StridedWalk<4>::Offsets;

  template <typename T>
  static void choose(const StridedWalk<4>& walk, const KernelContext& context) {
    Tensor& output = context.output(0);
    context.threads().for_ranges(output.element_count(), 1, [&](int64_t begin, int64_t end) {
      walk.for_each_run(begin, end, [&](const Offsets& at, int64_t length) {
        choose_run(elements<uint8_t>(context.input(0)) + at[1],
                   elements<T>(context.input(1)) + at[2], elements<T>(context.input(2)) + at[3],
                   walk.axis(0).strides, length, elements<T>(output) + at[0]);
      });
    });
  }

  template <typename T>
  static void choose_run(const uint8_t* condition, const T* chosen, const T* other,
                         const Offsets steps, int64_t length, T* out) {
    for (int64_t index = 0; index < length; ++index) {
      out[index] =
          condition[index * steps[1]] != 0 ? chosen[index * steps[2]] : other[index * steps[3]];
    }
  }
};

TARE_ENGINE = broadcasting("Where", create_kernel<WhereCpu>).in_place(3);

}  // namespace
}  // namespace tare::internal
