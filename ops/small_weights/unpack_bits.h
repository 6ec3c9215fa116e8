// The kernel of tare.UnpackBits, for both devices.
#pragma once

#include "ops/quantized/bytes.h"
#include "ops/small_weights/small_matrix.h"

namespace tare::internal {

struct UnpackBits {
  int bits;
  bool is_signed;
  int offset;
  int64_t pitch;
  int64_t length;
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;

  constexpr void operator()(int64_t index) const {
    output[index] = static_cast<uint8_t>(
        packed_integer(input + index / length * pitch, index % length, bits, is_signed) - offset);
  }
};

/// The same for each byte, with no division, where rows of 4-bit integers have no room to spare.
struct UnpackPairs {
  UnpackBits all;

  constexpr void operator()(int64_t index) const {
    const uint8_t byte = all.input[index];
    for (int place = 0; place < 2; ++place) {
      all.output[2 * index + place] =
          static_cast<uint8_t>(packed_integer(&byte, place, 4, all.is_signed) - all.offset);
    }
  }
};

template <typename On>
class UnpackBitsKernel final : public Kernel {
 public:
  explicit UnpackBitsKernel(const Node& node)
      : bits_(integer_bits(node, 0)), centres_(node.flag("centres")) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Tensor& input = shapes.input(0);
    const int last = input.shape().rank() - 1;
    const UnpackBits unbound{bits_, input.type() == DataType::int8, centres_ ? 1 << (bits_ - 1) : 0,
                             input.shape()[last], shapes.output(0).shape()[last]};
    return {[unbound](KernelContext& context) {
      UnpackBits job = unbound;
      job.input = elements<uint8_t>(context.input(0));
      job.output = elements<uint8_t>(context.output(0));
      if (job.bits == 4 && job.length % 2 == 0) {
        On(context).for_each(context.input(0).element_count(), 1, UnpackPairs{job});
      } else {
        On(context).for_each(context.output(0).element_count(), 4, job);
      }
    }};
  }

 private:
  int bits_;
  bool centres_;
};

}  // namespace tare::internal
