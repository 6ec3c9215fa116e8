// The recurrence on the CPU, with the gates fused. Each thread has the same units in every step, so
// their weights stay in its cache, and the threads meet once a step.
#include <algorithm>

#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/packed_matrix.h"
#include "ops/cpu/transpose.h"
#include "ops/recurrent/gates_cpu.h"

namespace tare::internal {
namespace {

namespace at = recurrence_input;

/// A matrix of [gates x size, size], packed so that the gates of a vector of units lie together.
class GateWeights {
 public:
  GateWeights(size_t input, int64_t gates) : input_(input), gates_(gates) {}

  void prepare(Preparation& preparation) {
    const Constant* matrix = preparation.constant(input_);
    if (matrix != nullptr && matrix->shape.rank() == 2 &&
        matrix->shape[0] == gates_ * matrix->shape[1]) {
      packed_ = preparation.pack(
          input_, fmt::format("{} gates, {}", gates_, name_of_gemm_tile()), DataType::float32,
          layout_for(matrix->shape[1]).size(),
          [&](const Tensor& raw, Tensor& packed) { pack(raw, elements<float>(packed)); });
    }
  }

  uint64_t scratch_bytes(int64_t batch, int64_t size) const {
    const PackedLayout layout = layout_for(size);
    return scratch_for<float>(packed_ ? 0 : layout.size()) +
           scratch_for<float>(checked_multiply(batch, layout.columns()));
  }

  /// With room for its result, and no left side yet.
  Gemm product(KernelContext& context, int64_t batch, int64_t size) const {
    const PackedLayout layout = layout_for(size);
    float* fresh = packed_ ? nullptr : context.scratch<float>(layout.size());
    if (!packed_) {
      pack(context.input(input_), fresh);
    }
    return {.rows = batch,
            .depth = size,
            .columns = layout.columns(),
            .a_stride = size,
            .b = packed_ ? elements<float>(context.packed(*packed_)) : fresh,
            .c = context.scratch<float>(batch * layout.columns()),
            .c_stride = layout.columns()};
  }

 private:
  PackedLayout layout_for(int64_t size) const {
    return {size, gates_ * round_up(size, gemm_tile().lanes)};
  }

  void pack(const Tensor& raw, float* packed) const {
    const int64_t size = raw.shape()[1];
    const GemmTile tile = gemm_tile();
    const PackedLayout layout = layout_for(size);
    std::fill_n(packed, layout.size(), 0.0F);
    for (int64_t column = 0; column < layout.columns(); column += tile.lanes) {
      const int64_t unit = column / tile.lanes / gates_ * tile.lanes;
      const int64_t gate = column / tile.lanes % gates_;
      const int64_t panel = column / tile.columns;
      transpose(elements<float>(raw) + (gate * size + unit) * size, size,
                std::min(tile.lanes, size - unit), size,
                packed + layout.offset(panel, 0) + column % tile.columns, layout.width(panel));
    }
  }

  size_t input_;
  int64_t gates_;
  std::optional<size_t> packed_;
};

/// One run.
class Recurrence {
 public:
  Recurrence(const RecurrenceAttributes& attributes, const GateWeights& weights,
             const GateWeights& candidate_weights, KernelContext& context)
      : attributes_(attributes),
        context_(context),
        steps_(context.input(at::projected).shape()[0]),
        batch_(context.output(1).shape()[1]),
        size_(context.output(1).shape()[2]),
        gates_(weights.product(context, batch_, size_)),
        candidate_(is_gru() ? candidate_weights.product(context, batch_, size_) : Gemm()),
        reset_(context.scratch<float>(batch_ * size_)),
        hidden_(context.scratch<float>(batch_ * size_)),
        next_(context.scratch<float>(batch_ * size_)) {}

  void run() && {
    start(at::initial_hidden, hidden_);
    start(at::initial_cell, elements<float>(context_.output(2)));
    const bool resets_first = is_gru() && !attributes_.resets_product;
    for (; step_ < steps_; ++step_, std::swap(hidden_, next_)) {
      if (resets_first) {
        for_each_share([&](int64_t begin, int64_t end) {
          multiply_units(gates_, hidden_, attributes_.first_gates(), begin, end);
          for (int64_t item = 0; item < batch_; ++item) {
            reset_units(row_of(item), begin, end, reset_ + item * size_);
          }
        });
      }
      for_each_share([&](int64_t begin, int64_t end) {
        if (!resets_first) {
          multiply_units(gates_, hidden_, attributes_.first_gates(), begin, end);
        }
        if (is_gru()) {
          multiply_units(candidate_, resets_first ? reset_ : hidden_, 1, begin, end);
        }
        update(begin, end);
      });
    }
    std::copy_n(hidden_, batch_ * size_, elements<float>(context_.output(1)));
  }

 private:
  bool is_gru() const { return attributes_.cell == Cell::gru; }
  const float* floats(size_t input) const {
    return elements_or_null<float>(context_.inputs().find(input));
  }

  void start(size_t input, float* state) const {
    if (const float* given = floats(input)) {
      std::copy_n(given, batch_ * size_, state);
    } else {
      std::fill_n(state, batch_ * size_, 0.0F);
    }
  }

  /// Calls `visit(begin, end)` on all the units, in stretches that start a panel. Every other step
  /// goes backwards, and so begins with the weights that the cache has had last.
  void for_each_share(const auto& visit) const {
    const int64_t panel = gemm_tile().columns;
    const int64_t stretch = attributes_.cell == Cell::lstm ? panel : 4 * panel;
    const int64_t panels = ceil_divide(size_, panel);
    const auto cost = static_cast<double>(batch_ * size_ * size_ * attributes_.gates());
    const auto shares = static_cast<int64_t>(
        std::clamp(2 * cost / least_task_cost, 1.0,
                   static_cast<double>(std::min<int64_t>(context_.threads().size(), panels))));
    context_.threads().for_each(shares, [&](int64_t share, int /*worker*/) {
      const FlushDenormals flush;
      const int64_t begin = panels * share / shares * panel;
      const int64_t end = std::min(panels * (share + 1) / shares * panel, size_);
      const int64_t count = ceil_divide(end - begin, stretch);
      for (int64_t index = 0; index < count; ++index) {
        const int64_t first = begin + (step_ % 2 == 0 ? index : count - 1 - index) * stretch;
        visit(first, std::min(first + stretch, end));
      }
    });
  }

  void multiply_units(Gemm gemm, const float* left, int64_t gates, int64_t begin,
                      int64_t end) const {
    gemm.a = left;
    multiply(block_of(
        gemm, {0, batch_, begin * gates, round_up(end - begin, gemm_tile().lanes) * gates}));
  }

  int64_t length_of(int64_t item) const {
    const Tensor* lengths = context_.inputs().find(at::lengths);
    return lengths != nullptr ? elements<int64_t>(*lengths)[item] : steps_;
  }

  /// Among the steps of all the items.
  int64_t place_of(int64_t item) const {
    const int64_t length = length_of(item);
    const bool is_mirrored = attributes_.runs_backwards && step_ < length;
    return (is_mirrored ? length - 1 - step_ : step_) * batch_ + item;
  }

  GateRow row_of(int64_t item) const {
    return {attributes_,
            size_,
            floats(at::projected) + place_of(item) * attributes_.gates() * size_,
            gates_.c + item * gates_.c_stride,
            is_gru() ? candidate_.c + item * candidate_.c_stride : nullptr,
            floats(at::candidate_bias),
            floats(at::peepholes),
            hidden_ + item * size_,
            elements<float>(context_.output(2)) + item * size_};
  }

  void update(int64_t begin, int64_t end) const {
    for (int64_t item = 0; item < batch_; ++item) {
      float* next = next_ + item * size_;
      float* result = elements<float>(context_.output(0)) + place_of(item) * size_;
      if (step_ < length_of(item)) {
        update_units(row_of(item), begin, end, next);
        std::copy(next + begin, next + end, result + begin);
      } else {
        std::copy_n(hidden_ + item * size_ + begin, end - begin, next + begin);
        std::fill(result + begin, result + end, 0.0F);
      }
    }
  }

  const RecurrenceAttributes& attributes_;
  KernelContext& context_;
  int64_t steps_;
  int64_t batch_;
  int64_t size_;
  Gemm gates_;
  Gemm candidate_;
  float* reset_;
  /// The threads read all of one state while they write their parts of the other.
  float* hidden_;
  float* next_;
  int64_t step_ = 0;
};

class PackedRecurrence final : public Kernel {
 public:
  explicit PackedRecurrence(const Node& node)
      : attributes_(node), weights_(at::weights, attributes_.first_gates()) {}

  void prepare(Preparation& preparation) override {
    weights_.prepare(preparation);
    candidate_weights_.prepare(preparation);
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& state = shapes.output(1).shape();
    const bool is_gru = attributes_.cell == Cell::gru;
    return {[this](KernelContext& context) {
              Recurrence(attributes_, weights_, candidate_weights_, context).run();
            },
            weights_.scratch_bytes(state[1], state[2]) +
                (is_gru ? candidate_weights_.scratch_bytes(state[1], state[2]) : 0) +
                3 * scratch_for<float>(state.element_count())};
  }

 private:
  RecurrenceAttributes attributes_;
  GateWeights weights_;
  GateWeights candidate_weights_{at::candidate_weights, 1};
};

TARE_ENGINE = EngineBuilder("tare.Recurrence", DeviceKind::cpu, create_kernel<PackedRecurrence>)
                  .named("packed", 10)
                  .types(Float32Type::values)
                  .packs(at::weights)
                  .packs(at::candidate_weights);

}  // namespace
}  // namespace tare::internal
