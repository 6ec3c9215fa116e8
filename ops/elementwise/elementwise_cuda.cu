// The operators of unary.h and binary.h, and Cast, Clip and Where, on CUDA.
#include <limits>

#include "ops/cuda/convert.h"
#include "ops/cuda/on_cuda.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/broadcast.h"
#include "ops/elementwise/chain_cuda.h"
#include "ops/elementwise/unary.h"
#include "ops/shape/copy_kernels.h"

namespace tare::internal::cuda {
namespace {

template <typename In, typename Out, typename Function>
__global__ void map_elements(const In* input, Out* output, int64_t count, Function function) {
  for (const int64_t index : grid_range(count)) {
    output[index] = function(input[index]);
  }
}

template <typename In, typename Function>
void map(KernelContext& context, const Function& function) {
  using Out = std::invoke_result_t<Function, In>;
  const int64_t count = context.output(0).element_count();
  launch_over(count, stream_of(context), map_elements<In, Out, Function>,
              elements<In>(context.input(0)), elements<Out>(context.output(0)), count, function);
}

/// Leaves a node with any 16-bit tensor to the interpreter of chains, so that no operator needs a
/// kernel for each mix of types.
class WithHalves final : public Kernel {
 public:
  static EngineBuilder around(const EngineBuilder& plain) {
    Engine engine = plain.engine();
    engine.create = [create = engine.create](const Node& node) {
      return std::make_unique<WithHalves>(node, create(node));
    };
    return EngineBuilder(std::move(engine)).mixes_floats();
  }

  WithHalves(const Node& node, std::unique_ptr<Kernel> plain)
      : node_(node), plain_(std::move(plain)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    bool has_half = is_half(shapes.output(0).type());
    for (size_t index = 0; index < shapes.inputs().size(); ++index) {
      has_half |= shapes.inputs().has(index) && is_half(shapes.input(index).type());
    }
    return has_half ? bind_as_chain(node_, shapes) : plain_->bind(shapes);
  }

 private:
  const Node& node_;
  std::unique_ptr<Kernel> plain_;
};

template <typename KernelType>
EngineBuilder mapping(std::string op) {
  return engine_of<KernelType>(std::move(op)).layouts(Reads::any, Writes::like_input).in_place();
}

template <typename Operator>
class UnaryCuda final : public SimpleKernel {
 public:
  explicit UnaryCuda(const Node& node) : expression_(make_expression<Operator>(node)) {}

  void run(KernelContext& context) const override {
    visit_common<typename Operator::Types>(context.input(0).type(),
                                           [&]<typename T>() { map<T>(context, expression_); });
  }

 private:
  Operator expression_;
};

struct DescribeUnary {
  template <typename Operator>
  EngineBuilder operator()() const {
    return WithHalves::around(mapping<UnaryCuda<Operator>>(Operator::name)
                                  .types(common_types<typename Operator::Types>())
                                  .chains(chain_engine()));
  }
};

const auto unary_engines = unary::Operators::register_each<DeferredEngine>(DescribeUnary());

template <typename To>
struct ConvertTo {
  template <typename From>
  __device__ To operator()(From value) const {
    return convert_on_device<To>(value);
  }
};

class CastCuda final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    AllTypes::visit(context.input(0).type(), [&]<typename From>() { cast_from<From>(context); });
  }

 private:
  template <typename From>
  static void cast_from(KernelContext& context) {
    AllTypes::visit(context.output(0).type(),
                    [&]<typename To>() { map<From>(context, ConvertTo<To>()); });
  }
};

TARE_CUDA_ENGINE = mapping<CastCuda>("Cast").chains(chain_engine());
TARE_CUDA_ENGINE = mapping<CastCuda>("CastLike");

/// A bound is an input, which may lie on the device, or else an attribute.
template <typename T>
struct Clamp {
  const T* low_input;
  const T* high_input;
  T low;
  T high;

  constexpr T operator()(T x) const {
    return smaller(larger(x, low_input != nullptr ? *low_input : low),
                   high_input != nullptr ? *high_input : high);
  }
};

class ClipCuda final : public SimpleKernel {
 public:
  explicit ClipCuda(const Node& node)
      : low_(node.attribute("min", -INFINITY)), high_(node.attribute("max", INFINITY)) {}

  void run(KernelContext& context) const override {
    const Inputs inputs = context.inputs();
    DeviceNumbers::visit(inputs[0].type(), [&]<typename T>() {
      map<T>(context, Clamp<T>{inputs.has(1) ? elements<T>(inputs[1]) : nullptr,
                               inputs.has(2) ? elements<T>(inputs[2]) : nullptr, convert<T>(low_),
                               convert<T>(high_)});
    });
  }

 private:
  float low_;
  float high_;
};

TARE_CUDA_ENGINE = WithHalves::around(
    mapping<ClipCuda>("Clip").types(DeviceNumbers::values).chains(chain_engine()));

template <typename A, typename B, typename Out, typename Operator>
__global__ void combine_elements(const __grid_constant__ Indexer<3> indexer, const A* a, const B* b,
                                 Out* output, Operator expression, Fault zero_divisor) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto at = indexer(index);
    const B right = b[at[2]];
    if (zero_divisor.flag != nullptr && right == B{0}) {
      zero_divisor.raise();
    }
    output[at[0]] = expression(a[at[1]], right);
  }
}

/// `expression` points to an Operator.
template <typename A, typename B, typename Operator>
void combine(const void* expression, const Indexer<3>& indexer, const Tensor& a, const Tensor& b,
             KernelContext& context) {
  using Out = std::invoke_result_t<Operator, A, B>;
  const Fault fault = Operator::divides && std::is_integral_v<B>
                          ? queue_of(context).fault(division_by_zero)
                          : Fault{};
  launch_over(indexer.count, stream_of(context), combine_elements<A, B, Out, Operator>, indexer,
              elements<A>(a), elements<B>(b), elements<Out>(context.output(0)),
              *static_cast<const Operator*>(expression), fault);
}

using CombineLaunch = decltype(&combine<float, float, binary::Add>);

/// Combines the inputs from left to right. `expression` must outlive the result.
BoundKernel bind_combination(const KernelShapes& shapes, CombineLaunch step,
                             const void* expression) {
  if (shapes.inputs().size() == 1) {
    return bind_copy<OnCuda>(BlockMove::whole(shapes.input(0), shapes.output(0)));
  }
  std::vector<Indexer<3>> indexers;
  for (size_t index = 1; index < shapes.inputs().size(); ++index) {
    indexers.emplace_back(combination_walk(shapes, index));
  }
  return {[step, expression, indexers = std::move(indexers)](KernelContext& context) {
    for (size_t index = 0; index < indexers.size(); ++index) {
      step(expression, indexers[index], index == 0 ? context.input(0) : context.output(0),
           context.input(index + 1), context);
    }
  }};
}

template <typename KernelType>
EngineBuilder broadcasting(std::string op) {
  return engine_of<KernelType>(std::move(op))
      .layouts(Reads::any_everywhere, Writes::like_input)
      .in_place(2)
      .chains(chain_engine());
}

template <typename Operator>
class BinaryCuda final : public Kernel {
 public:
  explicit BinaryCuda(const Node& node) : expression_(make_expression<Operator>(node)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    CombineLaunch step = nullptr;
    visit_common<typename Operator::Types>(shapes.input(0).type(),
                                           [&]<typename T>() { step = combine<T, T, Operator>; });
    return bind_combination(shapes, step, &expression_);
  }

 private:
  Operator expression_;
};

struct DescribeVariadic {
  template <typename Operator>
  EngineBuilder operator()() const {
    return broadcasting<BinaryCuda<Operator>>(Operator::name)
        .types(common_types<typename Operator::Types>());
  }
};

struct DescribeBinary {
  template <typename Operator>
  EngineBuilder operator()() const {
    return WithHalves::around(DescribeVariadic().operator()<Operator>());
  }
};

const auto binary_engines = binary::Operators::register_each<DeferredEngine>(DescribeBinary());
const auto variadic_engines =
    binary::VariadicOperators::register_each<DeferredEngine>(DescribeVariadic());

class PowCuda final : public Kernel {
 public:
  static std::optional<std::string> unless_device_exponent(const EngineRequest& request) {
    if (std::ranges::count(DeviceNumbers::values,
                           request.model.values[request.node.inputs[1]].type) == 0) {
      return "takes only exponents of float32, int32 or int64";
    }
    return std::nullopt;
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    CombineLaunch step = nullptr;
    DeviceNumbers::visit(shapes.input(1).type(), [&]<typename Exponent>() {
      step = combine<float, Exponent, binary::FloatPow>;
    });
    return bind_combination(shapes, step, &expression_);
  }

 private:
  binary::FloatPow expression_;
};

TARE_CUDA_ENGINE =
    broadcasting<PowCuda>("Pow").types(Float32Type::values).unless(PowCuda::unless_device_exponent);

template <typename T>
__global__ void choose_elements(const __grid_constant__ Indexer<4> indexer, const bool* condition,
                                const T* chosen, const T* other, T* output) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto at = indexer(index);
    output[at[0]] = condition[at[1]] ? chosen[at[2]] : other[at[3]];
  }
}

class WhereCuda final : public Kernel {
 public:
  BoundKernel bind(const KernelShapes& shapes) const override {
    return {[indexer = Indexer<4>(where_walk(shapes))](KernelContext& context) {
      run(indexer, context);
    }};
  }

 private:
  static void run(const Indexer<4>& indexer, KernelContext& context) {
    const Inputs inputs = context.inputs();
    Tensor& output = context.output(0);
    visit_by_size(output.type(), [&]<typename T>() {
      launch_over(indexer.count, stream_of(context), choose_elements<T>, indexer,
                  elements<bool>(inputs[0]), elements<T>(inputs[1]), elements<T>(inputs[2]),
                  elements<T>(output));
    });
  }
};

TARE_CUDA_ENGINE = broadcasting<WhereCuda>("Where").in_place(3);

}  // namespace
}  // namespace tare::internal::cuda
