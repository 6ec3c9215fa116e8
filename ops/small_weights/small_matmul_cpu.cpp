// tare.SmallMatMul on the CPU. Many rows share weights that are unpacked into scratch, a slice at a
// time, for the float kernel. A few rows wait only for memory, and unpack them in registers.
#include "core/op/engine.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/small_weights/small_panels.h"

namespace tare::internal {
namespace {

enum SmallInput : uint8_t { weights_input = 1, scales_input, zeros_input };

/// One of the matrix's inputs in its SmallLayout. It is packed once if it is constant.
class PackedInput {
 public:
  PackedInput(const SmallFormat& format, SmallInput input)
      : format_(format), layout_(format), input_(input) {}

  void prepare(Preparation& preparation) {
    const Constant* raw = preparation.constant(input_);
    if (raw == nullptr || !is_needed(raw->shape)) {
      return;
    }
    const char* role = input_ == weights_input ? "weights" : "parameters";
    input_ == weights_input ? format_.check_weights(raw->shape)
                            : format_.check_parameters(raw->shape, "scales and zero points");
    slot_ = preparation.pack(input_, fmt::format("{} in {}", role, layout_.name()), DataType::uint8,
                             bytes(raw->type), [&](const Tensor& source, Tensor& packed) {
                               pack(source, elements<std::byte>(packed), preparation.threads());
                             });
  }

  uint64_t scratch_bytes(Inputs inputs) const {
    const Tensor* raw = inputs.find(input_);
    return slot_ || raw == nullptr || !is_needed(raw->shape())
               ? 0
               : scratch_for<std::byte>(bytes(raw->type()));
  }

  /// Null if there is nothing to pack.
  Numbers packed(KernelContext& context) const {
    const Tensor* raw = context.inputs().find(input_);
    if (slot_) {
      return {context.packed(*slot_).data(), raw->type()};
    }
    if (raw == nullptr || !is_needed(raw->shape())) {
      return {};
    }
    auto* fresh = context.scratch<std::byte>(bytes(raw->type()));
    pack(*raw, fresh, context.threads());
    return {fresh, raw->type()};
  }

  /// Moves on by that many panels.
  void advance(Numbers& packed, int64_t panels) const {
    if (packed.data != nullptr) {
      packed.data = static_cast<const std::byte*>(packed.data) + panels * panel_bytes(packed.type);
    }
  }

 private:
  /// A single zero point is read as it is.
  bool is_needed(const Shape& shape) const {
    return input_ != zeros_input || shape.element_count() > 1;
  }

  int64_t panel_bytes(DataType type) const {
    return input_ == weights_input
               ? layout_.panel_bytes()
               : layout_.panel_parameters() * static_cast<int64_t>(size_of(type));
  }
  int64_t bytes(DataType type) const {
    return checked_multiply(layout_.panel_count(), panel_bytes(type));
  }

  void pack(const Tensor& raw, std::byte* packed, ThreadPool& threads) const {
    input_ == weights_input ? layout_.pack_weights(raw, packed, threads)
                            : layout_.pack_parameters(raw, packed);
  }

  SmallFormat format_;
  SmallLayout layout_;
  SmallInput input_;
  std::optional<size_t> slot_;
};

class PackedSmallMatMul final : public Kernel {
 public:
  explicit PackedSmallMatMul(const Node& node) : format_(node), slice_(slice_for(node)) {}

  void prepare(Preparation& preparation) override {
    for (PackedInput* input : {&weights_, &scales_, &zeros_}) {
      input->prepare(preparation);
    }
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Inputs inputs = shapes.inputs();
    const int64_t rows = shapes.output(0).element_count() / format_.columns;
    const uint64_t packing = weights_.scratch_bytes(inputs) + scales_.scratch_bytes(inputs) +
                             zeros_.scratch_bytes(inputs);
    // Two passes over a panel, of which the second finds it in cache, still beat the scratch.
    if (rows <= 2 * few_rows_ &&
        !(inputs.has(zeros_input) && is_float(inputs[zeros_input].type()))) {
      return {[this, rows](KernelContext& context) { run_few_rows(rows, context); }, packing};
    }
    const GemmBlocks blocks(rows, format_.depth, format_.columns, shapes.threads());
    return {[this, rows, blocks](KernelContext& context) { run_blocks(rows, blocks, context); },
            packing + scratch_for<float>(shapes.threads().size() * slice_ * tile_.columns)};
  }

 private:
  /// The rows that are unpacked at once.
  static int64_t slice_for(const Node& node) {
    const int64_t depth = SmallFormat(node).depth;
    const int64_t longest = node.lean ? 64 : 512;
    return round_up(ceil_divide(depth, ceil_divide(depth, longest)), small_weights::block_unit);
  }

  /// With neither B nor a depth.
  Gemm product_of(const KernelContext& context, int64_t rows) const {
    return {.rows = rows,
            .columns = format_.columns,
            .a = elements<float>(context.input(0)),
            .a_stride = format_.depth,
            .c = elements<float>(context.output(0)),
            .c_stride = format_.columns,
            .epilogue = FloatEpilogue::of(context)};
  }

  SmallPanel first_panel(KernelContext& context) const {
    SmallPanel panel{format_, weights_.packed(context), scales_.packed(context),
                     zeros_.packed(context)};
    if (context.inputs().has(zeros_input) && panel.zeros.data == nullptr) {
      const Tensor& zero = context.input(zeros_input);
      panel.common_zero = Numbers{zero.data(), zero.type()}[0];
    }
    if (panel.weights.type == DataType::int8) {
      panel.common_zero += static_cast<float>(1 << (format_.bits - 1));
    }
    return panel;
  }

  SmallPanel panel_with(int64_t column, SmallPanel first) const {
    const int64_t index = column / layout_.width();
    weights_.advance(first.weights, index);
    scales_.advance(first.scales, index);
    zeros_.advance(first.zeros, index);
    return first;
  }

  void run_few_rows(int64_t rows, KernelContext& context) const {
    const SmallPanel first = first_panel(context);
    const Gemm gemm = product_of(context, rows);
    const int64_t width = layout_.width();
    context.threads().for_ranges(
        layout_.panel_count(), format_.depth * width / 4, [&](int64_t begin, int64_t end) {
          const int64_t last = std::min(end * width, gemm.columns);
          {
            const FlushDenormals flush;
            for (int64_t column = begin * width; column < last; column += width) {
              for (int64_t row = 0; row < rows; row += few_rows_) {
                multiply_few_rows(panel_with(column, first),
                                  block_of(gemm, {row, std::min(few_rows_, rows - row), column,
                                                  std::min(width, last - column)}));
              }
            }
          }
          gemm.epilogue.apply_chain(gemm.c + begin * width, last - begin * width, rows,
                                    gemm.c_stride);
        });
  }

  void run_blocks(int64_t rows, const GemmBlocks& blocks, KernelContext& context) const {
    const SmallPanel first = first_panel(context);
    const Gemm gemm = product_of(context, rows);
    const int64_t room = slice_ * tile_.columns;
    auto* scratch = context.scratch<float>(context.threads().size() * room);
    context.threads().for_each(blocks.count(), [&](int64_t index, int worker) {
      const GemmBlocks::Block block = blocks[index];
      multiply_block(gemm, block, first, scratch + worker * room);
      gemm.epilogue.apply_chain(gemm.c + block.row * gemm.c_stride + block.column, block.columns,
                                block.rows, gemm.c_stride);
    });
  }

  void multiply_block(const Gemm& whole, const GemmBlocks::Block& block, const SmallPanel& first,
                      float* unpacked) const {
    const FlushDenormals flush;
    const int64_t last = block.column + block.columns;
    for (int64_t begin = 0; begin < format_.depth; begin += slice_) {
      const int64_t end = std::min(begin + slice_, format_.depth);
      for (int64_t column = block.column; column < last; column += tile_.columns) {
        Gemm gemm = block_of(
            whole, {block.row, block.rows, column, std::min(tile_.columns, last - column)});
        unpack_rows(panel_with(column, first), begin, end, column % layout_.width(),
                    round_up(gemm.columns, tile_.lanes), unpacked);
        gemm.a += begin;
        gemm.b = unpacked;
        gemm.depth = end - begin;
        if (begin > 0) {
          gemm.epilogue.bias = nullptr;
          gemm.epilogue.residual = gemm.c;
        }
        if (end < format_.depth) {
          gemm.epilogue.activation = {};
        }
        const int64_t next = column + tile_.columns;
        gemm.next_b = next < last ? weights_at(first, begin, next)
                                  : weights_at(first, end % format_.depth, block.column);
        multiply(gemm);
      }
    }
  }

  /// Only to be prefetched.
  const float* weights_at(const SmallPanel& first, int64_t row, int64_t column) const {
    return static_cast<const float*>(panel_with(column, first).weights.data) +
           row * format_.bits / 32 * layout_.width();
  }

  SmallFormat format_;
  int64_t slice_;
  int64_t few_rows_ = most_few_rows();
  GemmTile tile_ = gemm_tile();
  SmallLayout layout_{format_};
  PackedInput weights_{format_, weights_input};
  PackedInput scales_{format_, scales_input};
  PackedInput zeros_{format_, zeros_input};
};

TARE_ENGINE =
    EngineBuilder(small_weights::product, DeviceKind::cpu, create_kernel<PackedSmallMatMul>)
        .named("packed", 10)
        .types(SmallProductTypes::values)
        .packs(weights_input)
        .packs(scales_input)
        .packs(zeros_input)
        .accepts(fused::bias | fused::residual | fused::activation | fused::chain);

}  // namespace
}  // namespace tare::internal
