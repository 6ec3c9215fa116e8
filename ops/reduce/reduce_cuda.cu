// The reductions and the global pools on CUDA. A long reduction goes in stages, each of which
// shortens it by the same factor, so the order of the sums is fixed.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/reduce/reduce.h"

namespace tare::internal::cuda {
namespace {

using reduce::Total;

constexpr int64_t terms_per_thread = 64;

struct Stage {
  /// Over the results. Its operands are this stage's input, and the output.
  Indexer<2> results;
  Indexer<1> terms;
  /// The threads for each result. With 1, this is the last stage.
  int64_t splits;
  /// Neighbouring threads take neighbouring results, and not neighbouring terms.
  bool results_are_inner;
  /// Of the whole reduction.
  int64_t term_count;
};

/// `In` is T at the first stage, and Total<T> after it.
template <typename Operator, typename T, typename In, bool is_first>
__global__ void reduce_stage(const __grid_constant__ Stage stage, const In* input,
                             Total<T>* partial, T* output) {
  for (int64_t outer : grid_range(stage.results.count * stage.splits)) {
    const int64_t inner = peel(outer, stage.results_are_inner ? stage.results.count : stage.splits);
    const int64_t split = stage.results_are_inner ? outer : inner;
    const auto at = stage.results(stage.results_are_inner ? inner : outer);
    Total<T> total = Operator::template start<T>();
    for (int64_t term = split; term < stage.terms.count; term += stage.splits) {
      const Total<T> value{input[at[0] + stage.terms(term)[0]]};
      total = Operator::add(total, is_first ? Operator::term(value) : value);
    }
    if (stage.splits == 1) {
      output[at[1]] = static_cast<T>(Operator::finish(total, stage.term_count));
    } else {
      partial[at[1] * stage.splits + split] = total;
    }
  }
}

int64_t splits_for(int64_t terms) {
  return std::max<int64_t>(ceil_divide(terms, terms_per_thread), 1);
}

template <typename Operator>
class ReduceCuda final : public SimpleKernel {
 public:
  explicit ReduceCuda(const Node& node) : node_(node) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const int64_t results = shapes.output(0).element_count();
    uint64_t bytes = 0;
    for (int64_t splits = splits_for(shapes.input(0).element_count() / results); splits > 1;
         splits = splits_for(splits)) {
      bytes += scratch_for<int64_t>(results * splits);
    }
    return bytes;
  }

  void run(KernelContext& context) const override {
    visit_common<typename Operator::Types, DeviceNumbers>(
        context.input(0).type(), [&]<typename T>() { run_stages<T>(context); });
  }

 private:
  template <typename T>
  void run_stages(KernelContext& context) const {
    const Tensor& input = context.input(0);
    const reduce::Parts parts(input.shape(), reduce::reduced_axes(node_, context.inputs()));
    const Strides strides = strides_of(input.shape(), input.layout());
    const int64_t count = parts.reduced.element_count();
    const int64_t results = parts.kept.element_count();
    T* output = elements<T>(context.output(0));
    const auto partial_for = [&](const Stage& next) {
      return next.splits > 1 ? context.scratch<Total<T>>(results * next.splits) : nullptr;
    };

    Stage stage{Indexer<2>(parts.kept, {strides, strides_of(parts.kept)}),
                Indexer<1>(parts.reduced, {strides}), splits_for(count), false, count};
    stage.results_are_inner = stage.results.strides[0] == 1;
    Total<T>* partial = partial_for(stage);
    launch_over(results * stage.splits, stream_of(context), reduce_stage<Operator, T, T, true>,
                stage, elements<T>(input), partial, output);
    while (stage.splits > 1) {
      const int64_t terms = stage.splits;
      stage = {Indexer<2>({results}, {Strides{terms}, Strides{1}}),
               Indexer<1>({terms}, {Strides{1}}), splits_for(terms), false, count};
      const Total<T>* earlier = std::exchange(partial, partial_for(stage));
      launch_over(results * stage.splits, stream_of(context),
                  reduce_stage<Operator, T, Total<T>, false>, stage, earlier, partial, output);
    }
  }

  const Node& node_;
};

template <typename Operator>
EngineBuilder reduction(std::string op) {
  return engine_of<ReduceCuda<Operator>>(std::move(op))
      .types(common_types<typename Operator::Types, DeviceNumbers>())
      .layouts(Reads::any, Writes::row_major);
}

struct Describe {
  template <typename Operator>
  EngineBuilder operator()() const {
    return reduction<Operator>(Operator::name);
  }
};

const auto engines = reduce::Operators::register_each<DeferredEngine>(Describe());

TARE_CUDA_ENGINE = reduction<reduce::ReduceMean>("GlobalAveragePool").types(Float32Type::values);
TARE_CUDA_ENGINE = reduction<reduce::ReduceMax>("GlobalMaxPool").types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
