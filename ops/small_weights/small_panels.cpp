#include "ops/small_weights/small_panels.h"

#include <algorithm>
#include <cstring>

namespace tare::internal {
namespace {

/// The columns of one panel, in the tensor that stores them.
struct StoredPanel {
  const uint8_t* bytes;
  /// In bytes.
  int64_t pitch;
  int64_t depth;
  int64_t first;
  int64_t count;
  int64_t width;
};

/// A stored column is a run of words already, and the last of them may be cut short.
template <typename Word>
void pack_columns(const StoredPanel& from, int bits, Word* panel) {
  constexpr auto size = static_cast<int64_t>(sizeof(Word));
  const int64_t bytes = ceil_divide(from.depth * bits, 8);
  const int64_t whole = bytes / size;
  for (int64_t column = 0; column < from.count; ++column) {
    const uint8_t* source = from.bytes + (from.first + column) * from.pitch;
    for (int64_t word = 0; word < whole; ++word) {
      std::memcpy(panel + word * from.width + column, source + word * size, size);
    }
    if (bytes > whole * size) {
      std::memcpy(panel + whole * from.width + column, source + whole * size, bytes % size);
    }
  }
}

void pack_rows_of_halves(const StoredPanel& from, uint16_t* panel) {
  for (int64_t row = 0; row < from.depth; ++row) {
    std::memcpy(panel + row * from.width, from.bytes + row * from.pitch + 2 * from.first,
                2 * from.count);
  }
}

template <int bits>
void pack_rows_of_integers(const StoredPanel from, uint32_t* panel) {
  constexpr int64_t rows_in_word = 32 / bits;
  for (int64_t row = 0; row < from.depth; ++row) {
    const uint8_t* source = from.bytes + row * from.pitch + from.first * bits / 8;
    uint32_t* words = panel + row / rows_in_word * from.width;
    for (int64_t column = 0; column < from.count; ++column) {
      words[column] |= static_cast<uint32_t>(packed_integer(source, column, bits, false))
                       << (row % rows_in_word * bits);
    }
  }
}

void pack_panel(const StoredPanel& from, const SmallFormat& format, void* panel) {
  auto* words = static_cast<uint32_t*>(panel);
  if (!format.is_quantized()) {
    auto* halves = static_cast<uint16_t*>(panel);
    format.transposed ? pack_columns(from, format.bits, halves) : pack_rows_of_halves(from, halves);
  } else if (format.transposed) {
    pack_columns(from, format.bits, words);
  } else if (format.bits == 2) {
    pack_rows_of_integers<2>(from, words);
  } else if (format.bits == 4) {
    pack_rows_of_integers<4>(from, words);
  } else {
    pack_rows_of_integers<8>(from, words);
  }
}

/// To flip a signed integer's top bit adds half of its range.
void make_unsigned(std::span<std::byte> bytes, int bits) {
  const auto top_bits = static_cast<std::byte>(0xFF / ((1 << bits) - 1) << (bits - 1));
  for (std::byte& byte : bytes) {
    byte ^= top_bits;
  }
}

}  // namespace

std::string SmallLayout::name() const {
  return fmt::format("panels of {} from {} x {} in {} bits, blocks of {}, transposed {}", width_,
                     format_.depth, format_.columns, format_.bits, format_.block,
                     format_.transposed);
}

void SmallLayout::pack_weights(const Tensor& raw, std::byte* packed, ThreadPool& threads) const {
  const int64_t pitch = static_cast<int64_t>(raw.byte_count()) / format_.stored_rows();
  threads.for_ranges(panel_count(), format_.depth * width_, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const std::span panel(packed + index * panel_bytes(), panel_bytes());
      const int64_t first = index * width_;
      std::ranges::fill(panel, std::byte{0});
      pack_panel({elements<uint8_t>(raw), pitch, format_.depth, first,
                  std::min(width_, format_.columns - first), width_},
                 format_, panel.data());
      if (raw.type() == DataType::int8) {
        make_unsigned(panel, format_.bits);
      }
    }
  });
}

void SmallLayout::pack_parameters(const Tensor& raw, std::byte* packed) const {
  const int64_t count = raw.element_count();
  const int64_t blocks = format_.blocks();
  const int64_t step = format_.parameter_at(count, 0, 1);
  visit_by_size(raw.type(), [&]<typename T>() {
    T* next = static_cast<T*>(static_cast<void*>(packed));
    for (int64_t first = 0; first < format_.columns; first += width_) {
      for (int64_t block = 0; block < blocks; ++block) {
        const T* source = elements<T>(raw) + format_.parameter_at(count, block, first);
        for (int64_t column = 0; column < width_; ++column) {
          *next++ = first + column < format_.columns ? source[column * step] : T{0};
        }
      }
    }
  });
}

}  // namespace tare::internal
