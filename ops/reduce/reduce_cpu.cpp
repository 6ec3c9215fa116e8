// The reductions and the global pools on the CPU.
#include <algorithm>

#include "ops/reduce/reduce.h"

namespace tare::internal::reduce {
namespace {

/// The most results whose terms are taken in together.
constexpr int64_t widest_group = 256;

/// Computes `width` results whose terms lie side by side, from those offsets in the input and the
/// output.
template <typename Operator, typename T>
void reduce_group(const Walks& walks, const KernelContext& context,
                  const StridedWalk<2>::Offsets& at, int64_t width) {
  const auto add = [](Total<T> total, T x) {
    return Operator::add(total, Operator::term(Total<T>{x}));
  };
  const int64_t step = walks.terms.axis(0).strides[0];
  std::array<Total<T>, widest_group> totals;
  std::fill_n(totals.begin(), width, Operator::template start<T>());
  walks.terms.for_each_run(0, walks.term_count,
                           [&](const StridedWalk<1>::Offsets& run, int64_t length) {
                             const T* in = elements<T>(context.input(0)) + at[0] + run[0];
                             if (width == 1) {
                               Total<T> total = totals[0];  // So that it stays in a register.
                               for (int64_t term = 0; term < length; ++term) {
                                 total = add(total, in[term * step]);
                               }
                               totals[0] = total;
                               return;
                             }
                             for (int64_t term = 0; term < length; ++term) {
                               for (int64_t index = 0; index < width; ++index) {
                                 totals[index] = add(totals[index], in[term * step + index]);
                               }
                             }
                           });
  T* out = elements<T>(context.output(0)) + at[1];
  for (int64_t index = 0; index < width; ++index) {
    out[index * walks.results.axis(0).strides[1]] =
        static_cast<T>(Operator::finish(totals[index], walks.term_count));
  }
}

using GroupLoop = decltype(&reduce_group<ReduceSum, float>);

BoundKernel bind_reduction(const Walks& walks, GroupLoop loop) {
  return {[walks, loop](KernelContext& context) {
    const StridedWalk<2>::Offsets& steps = walks.results.axis(0).strides;
    // Results whose terms lie side by side are summed together, so that memory is read in order.
    const int64_t group = steps[0] == 1 ? widest_group : 1;
    const auto reduce_run = [&](const StridedWalk<2>::Offsets& at, int64_t length) {
      for (int64_t first = 0; first < length; first += group) {
        loop(walks, context, {at[0] + first * steps[0], at[1] + first * steps[1]},
             std::min(group, length - first));
      }
    };
    context.threads().for_ranges(
        context.output(0).element_count(), walks.term_count,
        [&](int64_t begin, int64_t end) { walks.results.for_each_run(begin, end, reduce_run); });
  }};
}

template <typename Operator>
class ReduceCpu final : public Kernel {
 public:
  explicit ReduceCpu(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    GroupLoop loop = nullptr;
    Operator::Types::visit(shapes.input(0).type(),
                           [&]<typename T>() { loop = reduce_group<Operator, T>; });
    return bind_reduction(Walks::of(node_, shapes.inputs()), loop);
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
