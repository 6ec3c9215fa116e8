// Small weights on CUDA. They lie on the device as the file has them, and a product unpacks some
// columns at a time into scratch, for cuBLAS to read.
#include "core/base/byte_size.h"
#include "core/graph/small_weights.h"
#include "ops/cuda/gemm.h"
#include "ops/cuda/on_cuda.h"
#include "ops/small_weights/unpack_bits.h"

namespace tare::internal::cuda {
namespace {

/// Keeps the stored orientation, so that neighbouring threads read neighbouring weights.
struct UnpackColumns {
  SmallMatrix matrix;
  int64_t first;
  int64_t count;
  float* output;

  constexpr void operator()(int64_t index) const {
    const int64_t depth = matrix.format.depth;
    output[index] = matrix.format.transposed ? matrix(index % depth, first + index / depth)
                                             : matrix(index / count, first + index % count);
  }
};

class SmallMatMulCuda final : public Kernel {
 public:
  explicit SmallMatMulCuda(const Node& node) : node_(node), format_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const int64_t rows = shapes.output(0).element_count() / format_.columns;
    const int64_t width = columns_at_once();
    const uint64_t workspace = Blas::workspace_for(node_, rows, format_.depth, width);
    return {[this, rows, width, workspace](KernelContext& context) {
              run(rows, width, Blas(context, workspace), context);
            },
            workspace + scratch_for<float>(width * format_.depth)};
  }

 private:
  int64_t columns_at_once() const {
    constexpr int64_t tile = 64;
    const auto floats = static_cast<int64_t>((node_.lean ? 1 : 16) * mebibyte / sizeof(float));
    return std::min(format_.columns, std::max(floats / format_.depth / tile * tile, tile));
  }

  void run(int64_t rows, int64_t width, const Blas& blas, KernelContext& context) const {
    const SmallMatrix matrix(format_, context.inputs());
    const auto epilogue = DeviceEpilogue::of(context.epilogue());
    auto* unpacked = context.scratch<float>(width * format_.depth);
    for (int64_t first = 0; first < format_.columns; first += width) {
      const int64_t count = std::min(width, format_.columns - first);
      OnCuda(context).for_each(count * format_.depth, 1,
                               UnpackColumns{matrix, first, count, unpacked});
      blas.multiply(
          {.rows = rows,
           .depth = format_.depth,
           .columns = count,
           .a = {floats_in(context.input(0)), format_.depth},
           .b = {unpacked, format_.transposed ? format_.depth : count, 0, format_.transposed},
           .c = floats_out(context.output(0)) + first,
           .c_stride = format_.columns,
           .bias = advanced(epilogue.bias, first),
           .residual = advanced(epilogue.residual, first)});
    }
    apply_activation(epilogue.activation, context.output(0), stream_of(context));
  }

  const Node& node_;
  SmallFormat format_;
};

TARE_CUDA_ENGINE = engine_of<SmallMatMulCuda>(small_weights::product)
                       .named("cublas", 0)
                       .types(SmallProductTypes::values)
                       .accepts(fused::bias | fused::residual | fused::activation);
TARE_CUDA_ENGINE =
    engine_of<UnpackBitsKernel<OnCuda>>(small_weights::unpack).types(ByteTypes::values);

}  // namespace
}  // namespace tare::internal::cuda
