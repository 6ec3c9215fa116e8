// The reductions and the global pools on the CPU.
#include <algorithm>

#include "core/tensor/strided_walk.h"
#include "ops/reduce/reduce.h"

namespace tare::internal::reduce {
namespace {

template <typename Operator, typename T>
void reduce_tensor(const Tensor& input, const Parts& parts, Tensor& output, ThreadPool& threads) {
  const int64_t count = parts.reduced.element_count();
  const Total<T> start = Operator::template start<T>();
  T* out = elements<T>(output);
  if (count == 0) {
    std::fill_n(out, output.element_count(), static_cast<T>(Operator::finish(start, 0)));
    return;
  }
  const Strides strides = strides_of(input.shape(), input.layout());
  const StridedWalk<2> results(parts.kept, {strides, strides_of(parts.kept)});
  const StridedWalk<1> terms(parts.reduced, {strides});
  const int64_t in_step = results.axis(0).strides[0];
  const int64_t out_step = results.axis(0).strides[1];
  // Results whose terms lie side by side are summed together, so that memory is read in order.
  constexpr int64_t widest = 256;
  const int64_t group = in_step == 1 ? widest : 1;

  const auto reduce_run = [&](const StridedWalk<2>::Offsets& at, int64_t length) {
    std::array<Total<T>, widest> totals;
    for (int64_t first = 0; first < length; first += group) {
      const int64_t width = std::min(group, length - first);
      const T* in = elements<T>(input) + at[0] + first * in_step;
      std::fill_n(totals.begin(), width, start);
      terms.for_each_element(0, count, [&](const StridedWalk<1>::Offsets& term) {
        for (int64_t index = 0; index < width; ++index) {
          totals[index] =
              Operator::add(totals[index], Operator::term(Total<T>{in[term[0] + index]}));
        }
      });
      for (int64_t index = 0; index < width; ++index) {
        out[at[1] + (first + index) * out_step] =
            static_cast<T>(Operator::finish(totals[index], count));
      }
    }
  };
  threads.for_ranges(output.element_count(), count, [&](int64_t begin, int64_t end) {
    results.for_each_run(begin, end, reduce_run);
  });
}

template <typename Operator>
class ReduceCpu final : public SimpleKernel {
 public:
  explicit ReduceCpu(const Node& node) : node_(node) {}

  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    const Parts parts(input.shape(), reduced_axes(node_, context.inputs()));
    Operator::Types::visit(input.type(), [&]<typename T>() {
      reduce_tensor<Operator, T>(input, parts, context.output(0), context.threads());
    });
  }

 private:
  const Node& node_;
};

template <typename Operator>
EngineBuilder reduction(std::string op) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, create_kernel<ReduceCpu<Operator>>)
      .types(Operator::Types::values)
      .layouts(Reads::any, Writes::row_major);
}

const auto engines = Operators::register_each<EngineRegistration>(
    []<typename Operator> { return reduction<Operator>(Operator::name); });

TARE_ENGINE = reduction<ReduceMean>("GlobalAveragePool").types(FloatTypes::values);
TARE_ENGINE = reduction<ReduceMax>("GlobalMaxPool").types(FloatTypes::values);

}  // namespace
}  // namespace tare::internal::reduce
