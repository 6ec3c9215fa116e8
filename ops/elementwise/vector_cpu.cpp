// The elementwise operators and BatchNormalization on float32 and bool, with SIMD. Each node is a
// chain of one, so it has the same bits alone as beside others.
#include <algorithm>

#include "ops/elementwise/chain_cpu.h"
#include "ops/elementwise/chain_program.h"
#include "ops/elementwise/patch_loops_cpu.h"

namespace tare::internal {
namespace {

class ChainOfOne : public Kernel {
 public:
  explicit ChainOfOne(const Node& node) : node_(node) {
    const auto engines = engines_for(node.op, DeviceKind::cpu);
    plain_ = (*std::ranges::find(engines, plain_engine, &Engine::name))->create(node);
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Chain chain{{&node_}, {shapes.output(0).type()}, node_.inputs, node_.outputs};
    std::optional<BoundKernel> kernel = cpu_chain_engine().bind(chain, shapes);
    return kernel ? std::move(*kernel) : plain_->bind(shapes);
  }

 private:
  const Node& node_;
  /// For what no chain takes, such as a Sum of very many inputs.
  std::unique_ptr<Kernel> plain_;
};

/// Floats that need no broadcasting go straight to the operator's loop, since most tiny steps are
/// such.
class VectorOperator final : public ChainOfOne {
 public:
  explicit VectorOperator(const Node& node)
      : ChainOfOne(node), instruction_(applying_its_operator(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& output = shapes.output(0);
    const auto is_flat = [&](const Tensor& tensor) {
      return tensor.type() == DataType::float32 &&
             (tensor.element_count() == 1 ||
              (tensor.shape() == output.shape() && tensor.layout() == output.layout()));
    };
    const size_t last = shapes.inputs().size() - 1;
    if (last > 1 || !is_flat(output) || !is_flat(shapes.input(0)) || !is_flat(shapes.input(last))) {
      return ChainOfOne::bind(shapes);
    }
    return {[this, loop = patch_loop(instruction_.operator_index)](KernelContext& context) {
      run(loop, context);
    }};
  }

 private:
  void run(PatchLoop loop, const KernelContext& context) const {
    Tensor& output = context.output(0);
    context.threads().for_ranges(output.element_count(), 1, [&](int64_t begin, int64_t end) {
      const auto patch_of = [&](const Tensor& input) {
        const bool repeats = input.element_count() == 1;
        return Patch{elements<float>(input) + (repeats ? 0 : begin), 0, repeats};
      };
      loop({patch_of(context.input(0)),
            patch_of(context.input(context.inputs().size() - 1)),
            {},
            elements<float>(output) + begin,
            1,
            end - begin,
            instruction_.expression.data()});
    });
  }

  ChainInstruction instruction_;
};

std::optional<std::string> unless_of_chained_types(const EngineRequest& request) {
  const auto is_chained = [&](ValueId id) {
    return id == no_value ||
           std::ranges::count(cpu_chain_engine().types, request.model.values[id].type) > 0;
  };
  if (std::ranges::all_of(request.node.inputs, is_chained) &&
      std::ranges::all_of(request.node.outputs, is_chained)) {
    return std::nullopt;
  }
  return "takes only float32 and bool";
}

template <typename KernelType>
EngineBuilder vectorised(std::string op, std::span<const DataType> types) {
  std::vector<DataType> chained;
  std::ranges::copy_if(types, std::back_inserter(chained), [](DataType type) {
    return std::ranges::count(cpu_chain_engine().types, type) > 0;
  });
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<KernelType>)
      .refines(plain_engine, "simd")
      .types(chained)
      .unless(unless_of_chained_types)
      .layouts(Reads::any_everywhere, Writes::like_input)
      .in_place(2)
      .chains(cpu_chain_engine());
}

template <typename KernelType, typename... Operators>
std::vector<EngineRegistration> register_vectorised(OperatorList<Operators...> /*list*/) {
  std::vector<EngineRegistration> registrations;
  const auto add = [&]<typename Operator> {
    if (is_for_chains<Operator>) {
      registrations.emplace_back(vectorised<KernelType>(Operator::name, Operator::Types::values));
    }
  };
  (add.template operator()<Operators>(), ...);
  return registrations;
}

const auto vector_engines = register_vectorised<VectorOperator>(
    unary::Operators::Joined<binary::Operators>::With<binary::FloatPow>());
const auto variadic_vector_engines = register_vectorised<ChainOfOne>(binary::VariadicOperators());

TARE_ENGINE = vectorised<ChainOfOne>("Where", ChainTypes::values).in_place(3);
TARE_ENGINE = vectorised<ChainOfOne>("Cast", ChainTypes::values);
TARE_ENGINE = vectorised<ChainOfOne>("Clip", Float32Type::values).in_place();
TARE_ENGINE = vectorised<ChainOfOne>("BatchNormalization", Float32Type::values).in_place();

}  // namespace
}  // namespace tare::internal
