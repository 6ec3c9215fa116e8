// The reductions and the global pools on CUDA. A long reduction goes in stages, each of which
// shortens it by the same factor, so the order of the sums is fixed.
#include "ops/cuda/indexer.h"
#include "ops/cuda/kernel.h"
#include "ops/cuda/lanes.h"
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

/// A tensor of T. One of floats may be stored in 16 bits.
template <typename T>
struct Stored {
  void* data;
  DataType type;

  __device__ T operator[](int64_t index) const {
    if constexpr (std::is_same_v<T, float>) {
      return load({data, type}, index);
    } else {
      return static_cast<const T*>(data)[index];
    }
  }
  __device__ void set(int64_t index, T value) const {
    if constexpr (std::is_same_v<T, float>) {
      store(value, {data, type}, index);
    } else {
      static_cast<T*>(data)[index] = value;
    }
  }
};

/// `Input` holds T at the first stage, and Total<T> after it.
template <typename Operator, typename T, typename Input, bool is_first>
__global__ void reduce_stage(const __grid_constant__ Stage stage, Input input, Total<T>* partial,
                             Stored<T> output) {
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
      output.set(at[1], static_cast<T>(Operator::finish(total, stage.term_count)));
    } else {
      partial[at[1] * stage.splits + split] = total;
    }
  }
}

int64_t splits_for(int64_t terms) {
  return std::max<int64_t>(ceil_divide(terms, terms_per_thread), 1);
}

std::vector<Stage> stages_of(const reduce::Walks& walks) {
  const int64_t results = walks.results.element_count();
  std::vector<Stage> stages{{Indexer<2>(walks.results), Indexer<1>(walks.terms),
                             splits_for(walks.term_count), walks.results.axis(0).strides[0] == 1,
                             walks.term_count}};
  while (stages.back().splits > 1) {
    const int64_t terms = stages.back().splits;
    stages.push_back({Indexer<2>({results}, {Strides{terms}, Strides{1}}),
                      Indexer<1>({terms}, {Strides{1}}), splits_for(terms), false,
                      walks.term_count});
  }
  return stages;
}

template <typename Operator, typename T>
void run_stages(const std::vector<Stage>& stages, KernelContext& context) {
  Tensor input = borrow(context.input(0));
  const Stored<T> output{context.output(0).data(), context.output(0).type()};
  const Total<T>* earlier = nullptr;
  for (const Stage& stage : stages) {
    const int64_t threads = stage.results.count * stage.splits;
    auto* partial = stage.splits > 1 ? context.scratch<Total<T>>(threads) : nullptr;
    if (&stage == &stages.front()) {
      launch_over(threads, stream_of(context), reduce_stage<Operator, T, Stored<T>, true>, stage,
                  Stored<T>{input.data(), input.type()}, partial, output);
    } else {
      launch_over(threads, stream_of(context), reduce_stage<Operator, T, const Total<T>*, false>,
                  stage, earlier, partial, output);
    }
    earlier = partial;
  }
}

using RunStages = void (*)(const std::vector<Stage>&, KernelContext&);

BoundKernel bind_stages(std::vector<Stage> stages, RunStages run) {
  uint64_t bytes = 0;
  for (const Stage& stage : stages) {
    bytes += stage.splits > 1 ? scratch_for<int64_t>(stage.results.count * stage.splits) : 0;
  }
  return {[run, stages = std::move(stages)](KernelContext& context) { run(stages, context); },
          bytes};
}

template <typename Operator>
class ReduceCuda final : public Kernel {
 public:
  explicit ReduceCuda(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    RunStages run = nullptr;
    const DataType type = shapes.input(0).type();
    visit_common<typename Operator::Types, DeviceNumbers>(
        is_half(type) ? DataType::float32 : type,
        [&]<typename T>() { run = run_stages<Operator, T>; });
    return bind_stages(stages_of(reduce::Walks::of(node_, shapes.inputs())), run);
  }

 private:
  const Node& node_;
};

template <typename Operator>
EngineBuilder reduction(std::string op) {
  return engine_of<ReduceCuda<Operator>>(std::move(op))
      .types(common_types<typename Operator::Types, DeviceNumbers>())
      .mixes_floats()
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
