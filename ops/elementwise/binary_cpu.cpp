// The operators of binary.h, and Where, on the CPU.
#include "ops/cpu/strided_copy.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/map_cpu.h"

namespace tare::internal {
namespace {

EngineBuilder broadcasting(std::string op, decltype(Engine::create) create) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .layouts(Reads::any_everywhere, Writes::like_input)
      .in_place(2);
}

template <typename Operator>
class BinaryCpu final : public SimpleKernel {
 public:
  explicit BinaryCpu(const Node& node) : expression_(make_expression<Operator>(node)) {}

  void run(KernelContext& context) const override {
    const Inputs inputs = context.inputs();
    Tensor& output = context.output(0);
    if (inputs.size() == 1) {
      copy_tensor(inputs[0], output, context.threads());
    }
    Operator::Types::visit(inputs[0].type(), [&]<typename T>() {
      if constexpr (Operator::divides && std::is_integral_v<T>) {
        TARE_CHECK(std::ranges::count(inputs[1].values<T>(), 0) == 0, "{}", division_by_zero);
      }
      for (size_t index = 1; index < inputs.size(); ++index) {
        combine_elements<T, T>(index == 1 ? inputs[0] : output, inputs[index], output,
                               context.threads(), expression_);
      }
    });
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

class PowCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    binary::Pow::Types::visit(context.input(0).type(), [&]<typename T>() {
      NumberTypes::visit(context.input(1).type(), [&]<typename Exponent>() {
        combine_elements<T, Exponent>(context.input(0), context.input(1), context.output(0),
                                      context.threads(), binary::Pow());
      });
    });
  }
};

TARE_ENGINE = broadcasting("Pow", create_kernel<PowCpu>).types(binary::Pow::Types::values);

class WhereCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    Tensor& output = context.output(0);
    const int rank = output.shape().rank();
    const StridedWalk<4> walk(
        output.shape(),
        {strides_within(output, rank), strides_within(context.input(0), rank),
         strides_within(context.input(1), rank), strides_within(context.input(2), rank)});
    visit_by_size(output.type(), [&]<typename T>() {
      context.threads().for_ranges(output.element_count(), 1, [&](int64_t begin, int64_t end) {
        walk.for_each_run(begin, end, [&](const Offsets& at, int64_t length) {
          choose_run(elements<uint8_t>(context.input(0)) + at[1],
                     elements<T>(context.input(1)) + at[2], elements<T>(context.input(2)) + at[3],
                     walk.axis(0).strides, length, elements<T>(output) + at[0]);
        });
      });
    });
  }

 private:
  using Offsets = StridedWalk<4>::Offsets;

  template <typename T>
  static void choose_run(const uint8_t* condition, const T* chosen, const T* other,
                         const Offsets steps, int64_t length, T* out) {
    const auto loop = [&](auto condition_step, auto chosen_step, auto other_step) {
      for (int64_t index = 0; index < length; ++index) {
        const T first = chosen[index * chosen_step];
        const T second = other[index * other_step];
        out[index] = condition[index * condition_step] != 0 ? first : second;
      }
    };
    // Masking, with a single value on one side, is the case worth vectorising.
    constexpr std::integral_constant<int64_t, 0> zero;
    constexpr std::integral_constant<int64_t, 1> one;
    if (steps == Offsets{1, 1, 0, 1}) {
      loop(one, zero, one);
    } else if (steps == Offsets{1, 1, 1, 0}) {
      loop(one, one, zero);
    } else {
      loop(steps[1], steps[2], steps[3]);
    }
  }
};

TARE_ENGINE = broadcasting("Where", create_kernel<WhereCpu>).in_place(3);

}  // namespace
}  // namespace tare::internal
