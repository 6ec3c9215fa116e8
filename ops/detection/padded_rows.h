// A result whose length data decides, made in two steps. A kernel with fixed shapes writes the rows
// at the start of the most room that they could need, and their count. Then tare.TakeRows waits for
// the count, and copies that many. So all the work lies in a stage, and only the copy is a call.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/op/kernel.h"

namespace tare::internal {

/// Sets the bytes of a few small tensors in one launch.
struct SetBytes {
  static constexpr size_t most_tensors = 3;

  /// Null for zeros.
  std::array<const std::byte*, most_tensors> sources{};
  std::array<std::byte*, most_tensors> destinations{};
  std::array<int64_t, most_tensors> sizes{};

  explicit SetBytes(std::span<Tensor> tensors) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      destinations[index] = elements<std::byte>(tensors[index]);
      sizes[index] = static_cast<int64_t>(tensors[index].byte_count());
    }
  }

  constexpr void operator()(int64_t at) const {
    for (size_t index = 0; index < most_tensors; ++index) {
      if (at < sizes[index]) {
        destinations[index][at] = sources[index] != nullptr ? sources[index][at] : std::byte{0};
      }
    }
  }

  template <typename On>
  void run(KernelContext& context) const {
    On(context).for_each(std::ranges::max(sizes), most_tensors, *this);
  }
};

/// For a kernel whose first output is the count, and whose others are the padded rows. It zeroes
/// those, so that their unused ends are the same in every run, and gives the place of the count.
template <typename On>
int64_t* begin_padded_rows(KernelContext& context) {
  SetBytes(context.outputs().subspan(1)).run<On>(context);
  return elements<int64_t>(context.output(0));
}

template <typename On>
class TakeRows final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    const On on(context);
    const auto count = scalar_as<int64_t>(on.fetch(context.input(0)));
    for (size_t index = 0; index < context.output_count(); ++index) {
      const Tensor& padded = context.input(1 + index);
      Shape shape = padded.shape();
      TARE_CHECK(shape.rank() > 0 && count >= 0 && count <= shape[0], "{} has no {} rows",
                 shape.to_string(), count);
      shape[0] = count;
      context.output(index) = on.memory().make(padded.type(), shape);
    }
    SetBytes copy(context.outputs());
    for (size_t index = 0; index < context.output_count(); ++index) {
      copy.sources[index] = elements<std::byte>(context.input(1 + index));
    }
    copy.run<On>(context);
  }
};

}  // namespace tare::internal
