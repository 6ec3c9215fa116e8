#include "ops/cpu/remap.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tare::internal {
namespace {

/// A row is all the positions of the innermost table. One that starts where the last did is a copy.
template <typename T>
void remap_row(const Remapping& remapping, const int64_t* tables, int64_t row, const T* input,
               T filler, std::optional<int64_t>& last_base, T* output) {
  const int64_t length = remapping.sizes[remapping.rank - 1];
  const std::span innermost(tables + remapping.entries - length, length);
  const int64_t* table = innermost.data();
  int64_t base = 0;
  for (int place = remapping.rank - 2; place >= 0 && base >= 0; --place) {
    table -= remapping.sizes[place];
    const int64_t offset = table[row % remapping.sizes[place]];
    base = offset < 0 ? -1 : base + offset;
    row /= remapping.sizes[place];
  }
  const int64_t block = remapping.block;
  if (std::exchange(last_base, base) == base) {
    std::copy_n(output - length * block, length * block, output);
    return;
  }
  for (const int64_t offset : innermost) {
    if (base < 0 || offset < 0) {
      output = std::fill_n(output, block, filler);
    } else if (block == 1) {
      *output++ = input[base + offset];
    } else {
      output = std::copy_n(input + base + offset, block, output);
    }
  }
}

}  // namespace

void remap(KernelContext& context, const Remapping& remapping, const int64_t* tables,
           const Filler& filler) {
  Tensor& output = context.output(0);
  const int64_t length = remapping.sizes[remapping.rank - 1] * remapping.block;
  visit_by_size(output.type(), [&]<typename T>() {
    const T value = filler.element != nullptr ? *static_cast<const T*>(filler.element)
                                              : static_cast<T>(filler.bits);
    context.threads().for_ranges(
        output.element_count() / length, length, [&](int64_t begin, int64_t end) {
          std::optional<int64_t> last_base;
          for (int64_t row = begin; row < end; ++row) {
            remap_row(remapping, tables, row, elements<T>(context.input(0)), value, last_base,
                      elements<T>(output) + row * length);
          }
        });
  });
}

}  // namespace tare::internal
