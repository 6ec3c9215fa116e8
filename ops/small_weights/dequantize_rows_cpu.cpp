// DequantizeLinear with blocks along the last axis, which is how the rows of a table come. It looks
// up a scale once for each block, where the plain kernel does so for each element.
#include "core/op/engine.h"
#include "ops/elementwise/quantize.h"
#include "ops/small_weights/unpack_bits.h"

namespace tare::internal {
namespace {

class DequantizeRows final : public Kernel {
 public:
  explicit DequantizeRows(const Node& node) : block_(node.required("block_size")) {}

  static std::optional<std::string> unless_blocks_lie_in_rows(const EngineRequest& request) {
    if (request.node.attribute<int64_t>("axis", 1) == -1 &&
        request.node.attribute<int64_t>("block_size", 0) > 0) {
      return std::nullopt;
    }
    return "takes only blocks along axis -1";
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& x = shapes.input(0);
    // A single scale serves all elements, whatever the attributes say.
    const bool is_single = shapes.input(1).element_count() == 1;
    const int64_t length = is_single ? x.element_count() : x.shape()[x.shape().rank() - 1];
    const int64_t block = is_single ? length : std::min(block_, length);
    auto* loop = x.type() == DataType::int8 ? dequantize<int8_t> : dequantize<uint8_t>;
    return {[=](KernelContext& context) { loop(length, block, context); }};
  }

 private:
  template <typename Q>
  static void dequantize(int64_t length, int64_t block, KernelContext& context) {
    const Q* input = elements<Q>(context.input(0));
    const float* scales = elements<float>(context.input(1));
    const Q* zeros = elements_or_null<Q>(context.inputs().find(2));
    float* output = elements<float>(context.output(0));
    const int64_t blocks = ceil_divide(length, block);
    const auto do_blocks = [=](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; ++at) {
        const int64_t in_row = at % blocks * block;
        const int64_t first = at / blocks * length + in_row;
        const int64_t last = first + std::min(block, length - in_row);
        const float scale = scales[at];
        const Q zero = zeros != nullptr ? zeros[at] : Q{0};
        for (int64_t index = first; index < last; ++index) {
          Dequantize::apply(input[index], scale, zero, output[index]);
        }
      }
    };
    context.threads().for_ranges(context.input(1).element_count(), block, do_blocks);
  }

  int64_t block_;
};

TARE_KERNEL(DequantizeLinear, cpu, DequantizeRows)
    .refines(plain_engine, "blocks")
    .types(ByteTypes::values)
    .unless(DequantizeRows::unless_blocks_lie_in_rows);

}  // namespace
}  // namespace tare::internal
