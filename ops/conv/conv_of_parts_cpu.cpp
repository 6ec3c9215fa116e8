// A 1x1 Conv whose input is never joined: each part gives some steps of the product's depth.
#include "core/op/engine.h"
#include "ops/conv/images.h"
#include "ops/conv/pointwise_weights.h"
#include "ops/cpu/denormals.h"
#include "ops/cpu/gemm_blocks.h"

namespace tare::internal {
namespace {

class ConvolutionOfParts final : public Kernel {
 public:
  void prepare(Preparation& preparation) override { packed_ = pack_pointwise(preparation, 0); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& weights = shapes.input(0).shape();
    const GemmBlocks blocks(images_in(shapes.output(0)).pixel_count(), weights[1], weights[0],
                            shapes.threads());
    return {[this, blocks](KernelContext& context) {
      const Images<float> output = images_in(context.output(0));
      Gemm whole{.rows = output.pixel_count(),
                 .depth = context.input(0).shape()[1],
                 .columns = output.channels,
                 .b = elements<float>(context.packed(packed_)),
                 .c = output.data,
                 .c_stride = output.channels,
                 .epilogue = FloatEpilogue::of(context)};
      whole.epilogue.bias = elements_or_null<float>(context.inputs().find(1));
      context.threads().for_each(blocks.count(), [&](int64_t index, int /*worker*/) {
        const Gemm gemm = block_of(whole, blocks[index]);
        multiply_parts(gemm, blocks[index].row, context.inputs());
        gemm.epilogue.apply_chain(gemm.c, gemm.columns, gemm.rows, gemm.c_stride);
      });
    }};
  }

 private:
  static void multiply_parts(Gemm gemm, int64_t first_pixel, Inputs inputs) {
    const FlushDenormals flush;
    int64_t begin = 0;
    for (size_t index = 2; index < inputs.size(); ++index) {
      if (const int64_t channels = inputs[index].shape()[1]; channels > 0) {
        gemm.a = elements<float>(inputs[index]) + first_pixel * channels;
        gemm.a_stride = channels;
        multiply_part(gemm, begin, begin + channels);
        begin += channels;
      }
    }
  }

  size_t packed_ = 0;
};

TARE_ENGINE = EngineBuilder("tare.ConvOfParts", DeviceKind::cpu, create_kernel<ConvolutionOfParts>)
                  .named("direct", 10)
                  .types(Float32Type::values)
                  .layouts(Reads::channels_last, Writes::like_input)
                  .packs(0)
                  .accepts(fused::residual | fused::activation | fused::chain);

}  // namespace
}  // namespace tare::internal
