// tare.IntegerMatMul and tare.IntegerConv as products of packed bytes.
#include "ops/cpu/gemm_blocks.h"
#include "ops/quantized/column_terms.h"
#include "ops/quantized/packed_bytes.h"

namespace tare::internal {
namespace {

/// The right factor has a matrix for each group. They are packed once if they are constant.
class PackedFactor {
 public:
  PackedFactor(DotProduct dot, int64_t groups) : dot_(dot), groups_(groups) {}

  int64_t groups() const { return groups_; }

  /// Of one group, from a convolution's weights or else from a matrix.
  PackedBytes layout_of(const Shape& shape) const {
    return shape.rank() == 2
               ? PackedBytes{dot_, shape[0], shape[1]}
               : PackedBytes{dot_, count_between(shape, 1, shape.rank()), shape[0] / groups_};
  }

  void prepare(Preparation& preparation) {
    const Shape& shape = preparation.constant(integer_input::w)->shape;
    slot_ = preparation.pack(
        integer_input::w,
        fmt::format("{} groups in lanes of {}, {}", groups_, static_cast<int>(dot_),
                    name_of_gemm_tile()),
        DataType::int8, checked_multiply(packed_size(layout_of(shape)), groups_),
        [&](const Tensor& raw, Tensor& packed) {
          pack(Bytes::of(&raw), shape, elements<int8_t>(packed), preparation.threads());
        });
  }

  /// Null unless it was prepared.
  const int8_t* packed(const KernelContext& context) const {
    return slot_ ? elements<int8_t>(context.packed(*slot_)) : nullptr;
  }
  bool is_packed() const { return slot_.has_value(); }

  void pack(Bytes values, const Shape& shape, int8_t* packed, ThreadPool& threads) const {
    const PackedBytes layout = layout_of(shape);
    const int64_t taps = count_between(shape, 2, shape.rank());
    for (int64_t group = 0; group < groups_; ++group) {
      const Bytes own{values.data + group * layout.columns * layout.depth, values.shift};
      pack_bytes(shape.rank() == 2 ? ByteMatrix{own, 1, layout.columns, 1}
                                   : ByteMatrix{own, taps, taps, layout.depth},
                 layout, packed + group * packed_size(layout), threads);
    }
  }

 private:
  DotProduct dot_;
  int64_t groups_;
  std::optional<size_t> slot_;
};

/// A product of known sizes, cut into blocks for the threads.
class BlockedProduct {
 public:
  BlockedProduct(int64_t rows, const PackedBytes& layout, int64_t groups, const ThreadPool& threads)
      : layout_(layout),
        groups_(groups),
        blocks_(rows, layout.depth * groups / layout.steps_in_a_lane(), layout.columns, threads),
        worker_bytes_(layout.workspace_bytes(blocks_.most_rows())),
        workers_(threads.size()) {}

  int64_t columns() const { return layout_.columns * groups_; }
  int64_t workspace_bytes() const { return checked_multiply(worker_bytes_, workers_); }
  uint64_t scratch_bytes() const {
    return ColumnTerms::scratch_bytes(columns()) + scratch_for<std::byte>(workspace_bytes());
  }

  /// Gives the rows of the output from `first_row` on. `quantized_as` is the row whose zero point
  /// and scale they have.
  void run(const KernelContext& context, ByteWindows left, const int8_t* packed, ColumnTerms& terms,
           std::byte* workspace, int64_t first_row, int64_t quantized_as) const {
    const int64_t group_size = packed_size(layout_);
    for (int64_t group = 0; group < groups_; ++group) {
      terms.set(quantized_as, group * layout_.columns, layout_.columns,
                column_sums(layout_, packed + group * group_size), layout_.depth);
    }
    const Finish finish = from_row(terms.finish(), first_row);
    const FloatEpilogue epilogue = FloatEpilogue::of(context);
    context.threads().for_each(blocks_.count(), [&](int64_t task, int worker) {
      const GemmBlocks::Block block = blocks_[task];
      ByteWindows of_group = left;
      for (int64_t group = 0; group < groups_; ++group, of_group.images.data += left.channels) {
        const int64_t column = group * layout_.columns + block.column;
        multiply_bytes(of_group, layout_,
                       packed + group * group_size + block.column * layout_.padded_depth(), finish,
                       {block.row, block.rows, column, block.columns},
                       workspace + worker * worker_bytes_);
        if (epilogue.chain != nullptr) {
          epilogue.apply_chain(static_cast<float*>(finish.output) + block.row * columns() + column,
                               block.columns, block.rows, columns());
        }
      }
    });
  }

 private:
  static Finish from_row(Finish finish, int64_t row) {
    const int64_t skipped = row * finish.stride;
    finish.output = static_cast<std::byte*>(finish.output) + skipped * (finish.rounding ? 1 : 4);
    finish.residual = finish.residual != nullptr ? finish.residual + skipped : nullptr;
    return finish;
  }

  PackedBytes layout_;
  int64_t groups_;
  GemmBlocks blocks_;
  int64_t worker_bytes_;
  int64_t workers_;
};

template <DotProduct dot>
class PackedIntegerMatMul final : public Kernel {
 public:
  explicit PackedIntegerMatMul(const Node& node) : bounds_(Bounds::of(node)) {}

  void prepare(Preparation& preparation) override {
    if (const Constant* matrix = preparation.constant(integer_input::w);
        matrix != nullptr && matrix->shape.rank() == 2 && matrix->byte_count() > 0) {
      right_.prepare(preparation);
    }
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const MatMulSizes sizes(shapes.input(0).shape(), shapes.input(1).shape());
    // All the rows that meet one matrix with one zero point and scale make one product.
    int64_t rows = sizes.b_batch.element_count() > 1
                       ? sizes.rows
                       : shapes.output(0).element_count() / sizes.columns;
    rows = Quantization::varies_by_row(shapes.inputs()) ? 1 : rows;
    const PackedBytes layout = right_.layout_of({sizes.depth, sizes.columns});
    const BlockedProduct product(rows, layout, 1, shapes.threads());
    const int64_t fresh_bytes = right_.is_packed() ? 0 : packed_size(layout);
    return {[=, this, walk = sizes.batch_walk()](KernelContext& context) {
              multiply(context, sizes, walk, rows, product, context.scratch<int8_t>(fresh_bytes));
            },
            product.scratch_bytes() + scratch_for<int8_t>(fresh_bytes)};
  }

 private:
  void multiply(KernelContext& context, const MatMulSizes& sizes, const StridedWalk<3>& walk,
                int64_t rows, const BlockedProduct& product, int8_t* fresh) const {
    ColumnTerms terms(context, bounds_, sizes.columns);
    auto* workspace = context.scratch<std::byte>(product.workspace_bytes());
    const Window line{.width = {.input = rows, .output = rows}};
    const Bytes w = Bytes::of(&context.input(1));
    int64_t matrix_in_hand = -1;
    for (int64_t first_row = 0; first_row < walk.element_count() * sizes.rows; first_row += rows) {
      const int64_t matrix = first_row / sizes.rows;
      walk.for_each_element(matrix, matrix + 1, [&](const auto& places) {
        if (!right_.is_packed() && std::exchange(matrix_in_hand, places[2]) != places[2]) {
          right_.pack({w.data + places[2] * sizes.depth * sizes.columns, w.shift},
                      {sizes.depth, sizes.columns}, fresh, context.threads());
        }
        const int64_t row = first_row % sizes.rows;
        ByteWindows left = windows_over(context, line, sizes.depth, sizes.depth, 0);
        left.images.data += (places[1] * sizes.rows + row) * sizes.depth;
        product.run(context, left, right_.is_packed() ? right_.packed(context) : fresh, terms,
                    workspace, first_row, row);
      });
    }
  }

  PackedFactor right_{dot, 1};
  Bounds bounds_;
};

template <DotProduct dot>
class PackedIntegerConv final : public Kernel {
 public:
  explicit PackedIntegerConv(const Node& node)
      : attributes_(node),
        right_(dot, node.attribute<int64_t>("group", 1)),
        bounds_(Bounds::of(node)) {}

  void prepare(Preparation& preparation) override { right_.prepare(preparation); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& x = shapes.input(0).shape();
    const Shape& w = shapes.input(1).shape();
    const Window window = attributes_.over(x, w);
    const BlockedProduct product(checked_multiply(x[0], window.output_size()), right_.layout_of(w),
                                 right_.groups(), shapes.threads());
    const auto run = [this, window, product, channels = w[1]](KernelContext& context) {
      ColumnTerms terms(context, bounds_, product.columns());
      product.run(context,
                  windows_over(context, window, channels * right_.groups(), channels,
                               terms.quantization().x_zero(0)),
                  right_.packed(context), terms,
                  context.scratch<std::byte>(product.workspace_bytes()), 0, 0);
    };
    return {run, product.scratch_bytes()};
  }

 private:
  WindowAttributes attributes_;
  PackedFactor right_;
  Bounds bounds_;
};

std::optional<std::string> unless_packable(const EngineRequest& request) {
  const Constant* weights = request.constant(integer_input::w);
  const auto groups = request.node.attribute<int64_t>("group", 1);
  if (request.node.op == "tare.IntegerMatMul" ||
      (weights != nullptr && (weights->shape.rank() == 3 || weights->shape.rank() == 4) &&
       weights->byte_count() > 0 && groups > 0 && weights->shape[0] % groups == 0)) {
    return std::nullopt;
  }
  return "takes only constant weights of one or two axes";
}

std::optional<std::string> unless_vnni(const EngineRequest& request) {
  return has_vnni() ? unless_packable(request) : "needs a processor with VNNI";
}

TARE_ENGINE = tuned_integer_engine("tare.IntegerMatMul",
                                   create_kernel<PackedIntegerMatMul<DotProduct::quads>>)
                  .named("vnni", 20)
                  .unless(unless_vnni);
TARE_ENGINE = tuned_integer_engine("tare.IntegerMatMul",
                                   create_kernel<PackedIntegerMatMul<DotProduct::pairs>>)
                  .named("widening", 10);
TARE_ENGINE =
    tuned_integer_engine("tare.IntegerConv", create_kernel<PackedIntegerConv<DotProduct::quads>>)
        .named("vnni", 20)
        .unless(unless_vnni);
TARE_ENGINE =
    tuned_integer_engine("tare.IntegerConv", create_kernel<PackedIntegerConv<DotProduct::pairs>>)
        .named("widening", 10)
        .unless(unless_packable);

}  // namespace
}  // namespace tare::internal
