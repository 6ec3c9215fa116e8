#include "ops/conv/tuned_conv_cpu.h"

#include "ops/cpu/gemm_kernel.h"
#include "ops/small_weights/small_kernels.h"

namespace tare::internal {

TunedConvolution::TunedConvolution(const Node& node, std::string format, DataType stored)
    : attributes_(node),
      groups_(node.attribute<int64_t>("group", 1)),
      format_(std::move(format)),
      stored_(stored) {}

void TunedConvolution::prepare(Preparation& preparation) {
  if (const Constant* weights = preparation.constant(1)) {
    packed_ = preparation.pack(
        1, fmt::format("{} in {} groups, {}", format_, groups_, name_of_gemm_tile()), stored_,
        packed_size(weights->shape), [&](const Tensor& raw, Tensor& packed) {
          stored_ == DataType::float32 ? pack(raw, elements<float>(packed), preparation.threads())
                                       : pack_halves(raw, packed, preparation.threads());
        });
  }
}

TunedConvolution::Operands TunedConvolution::operands_of(KernelContext& context, int64_t fresh_size,
                                                         int64_t workspace_size) const {
  auto* const fresh = context.scratch<float>(fresh_size);
  const float* packed = fresh;
  if (!packed_) {
    pack(context.input(1), fresh, context.threads());
  } else if (stored_ == DataType::float32) {
    packed = elements<float>(context.packed(*packed_));
  } else {
    const int64_t lanes = gemm_tile().lanes;
    context.threads().for_ranges(fresh_size / lanes, lanes, [&](int64_t begin, int64_t end) {
      widen_halves({context.packed(*packed_).data(), stored_}, begin * lanes, end * lanes, fresh);
    });
  }
  auto epilogue = FloatEpilogue::of(context);
  epilogue.bias = elements_or_null<float>(context.inputs().find(2));
  return {images_in(context.input(0)),
          images_in(context.output(0)),
          packed,
          epilogue,
          context.scratch<float>(workspace_size),
          context.threads()};
}

EngineBuilder tuned_convolution(std::string op, decltype(Engine::create) create) {
  return EngineBuilder(std::move(op), DeviceKind::cpu, std::move(create))
      .types(Float32Type::values)
      .layouts(Reads::channels_last, Writes::like_input)
      .packs(1)
      .accepts(fused::residual | fused::activation | fused::chain);
}

}  // namespace tare::internal
