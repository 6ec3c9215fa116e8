// An input as the right-hand matrix of a product, times a factor. It is packed once if it is
// constant.
#pragma once

#include <optional>

#include "core/base/check.h"
#include "ops/cpu/packed_matrix.h"

namespace tare::internal {

class RightMatrix {
 public:
  RightMatrix(bool transposed, float factor, size_t input = 1)
      : input_(input), transposed_(transposed), factor_(factor) {}

  void prepare(Preparation& preparation) {
    const Constant* matrix = preparation.constant(input_);
    if (matrix == nullptr || matrix->shape.rank() != 2) {
      return;
    }
    const PackedLayout layout(matrix->shape[transposed_ ? 1 : 0],
                              matrix->shape[transposed_ ? 0 : 1]);
    packed_ = preparation.pack(
        input_,
        fmt::format("{}, transposed {}, times {}", name_of_gemm_tile(), transposed_, factor_),
        DataType::float32, layout.size(), [&](const Tensor& raw, Tensor& packed) {
          pack(elements<float>(raw), layout, elements<float>(packed), preparation.threads());
        });
  }

  uint64_t scratch_bytes(const PackedLayout& layout) const {
    return packed_ ? 0 : scratch_for<float>(layout.size());
  }

  const float* packed(KernelContext& context, const PackedLayout& layout) const {
    if (packed_) {
      return elements<float>(context.packed(*packed_));
    }
    auto* fresh = context.scratch<float>(layout.size());
    pack(elements<float>(context.input(input_)), layout, fresh, context.threads());
    return fresh;
  }

 private:
  void pack(const float* raw, const PackedLayout& layout, float* packed,
            ThreadPool& threads) const {
    layout.pack(
        transposed_ ? MatrixView{raw, 1, layout.depth()} : MatrixView{raw, layout.columns(), 1},
        packed, threads);
    if (factor_ != 1) {
      std::transform(packed, packed + layout.size(), packed,
                     [this](float x) { return x * factor_; });
    }
  }

  size_t input_;
  bool transposed_;
  float factor_;
  std::optional<size_t> packed_;
};

}  // namespace tare::internal
