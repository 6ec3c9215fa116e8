#include "core/passes/small_weights/packed_bits.h"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.h"
#include "core/tensor/small_types.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// `count` bytes from the integers that fill them.
template <int bits>
void join_bits(const uint8_t* integers, uint64_t count, uint8_t* bytes) {
  constexpr int shared = 8 / bits;
  for (uint64_t index = 0; index < count; ++index) {
    unsigned byte = 0;
    for (int place = 0; place < shared; ++place) {
      byte |= (integers[index * shared + place] & ((1U << bits) - 1)) << (place * bits);
    }
    bytes[index] = static_cast<uint8_t>(byte);
  }
}

/// Gives parts of the packed rows from parts of the others, so that those are never held whole.
ReadPart packing_reader(ReadPart read, int bits, uint64_t length) {
  const uint64_t shared = 8 / bits;
  const uint64_t pitch = ceil_divide(length, shared);
  return [=, read = std::move(read)](uint64_t offset, uint64_t bytes, void* destination) {
    std::array<uint8_t, 1U << 15U> integers;
    auto* next = static_cast<uint8_t*>(destination);
    for (const uint64_t end = offset + bytes; offset < end;) {
      const uint64_t in_row = offset % pitch * shared;
      // Rows with no room to spare follow one another as if they were one.
      const uint64_t available = length % shared == 0 ? integers.size() : length - in_row;
      const uint64_t count = std::min({(end - offset) * shared, available, integers.size()});
      const uint64_t made = ceil_divide(count, shared);
      std::fill_n(integers.data() + count, made * shared - count, 0);
      read(offset / pitch * length + in_row, count, integers.data());
      (bits == 4 ? join_bits<4> : join_bits<2>)(integers.data(), made, next);
      next += made;
      offset += made;
    }
  };
}

}  // namespace

ConstantPointer with_packed_bits(const ConstantPointer& source) {
  const SmallType small(source->type);
  Constant packed{.type = small.wider(),
                  .shape = source->shape.rank() > 0 ? source->shape : Shape{1},
                  .depth = source->depth + 1,
                  .working_bytes = source->read ? 0 : source->loading_bytes()};
  int64_t& last = packed.shape[packed.shape.rank() - 1];
  const int64_t length = std::exchange(last, ceil_divide(last, 8 / small.bits()));
  if (source->read) {
    packed.read = packing_reader(source->read, small.bits(), length);
  }
  packed.load = [source, small, length, shape = packed.shape](const TensorFactory& memory) {
    Tensor tensor = memory.make(small.wider(), shape);
    const Tensor whole = source->read ? Tensor() : source->load(memory);
    const ReadPart from_memory = [&](uint64_t offset, uint64_t bytes, void* destination) {
      copy_bytes(elements<std::byte>(whole) + offset, bytes, destination);
    };
    packing_reader(source->read ? source->read : from_memory, small.bits(), length)(
        0, tensor.byte_count(), tensor.data());
    return tensor;
  };
  return std::make_shared<const Constant>(std::move(packed));
}

}  // namespace tare::internal
