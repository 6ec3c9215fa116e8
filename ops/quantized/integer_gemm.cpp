#include "ops/quantized/integer_gemm.h"

#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantized/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/gemm_tile-inl.h"
#include "ops/quantized/dot_products-inl.h"
#include "ops/quantized/finish-inl.h"
#include "ops/quantized/gather_windows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// The sums of several tiles wait in the first cache, so that what finishes them is set up once.
constexpr int64_t rows_to_finish = int64_t{4} * tile_rows;

/// One panel of the right factor, against some rows of the left.
struct ByteTile {
  const uint8_t* left;
  int64_t left_stride;
  const int8_t* panel;
  /// The words of 32 bits in a row of the left factor.
  int64_t words;
  /// What the sums of each column start from.
  const int32_t* offsets;
  /// With `tile_columns` in a row.
  int32_t* sums;
  /// Each step of the sum prefetches one address, and moves it on by this many bytes.
  const int8_t* prefetch;
  int64_t prefetch_step;
};

template <typename Dot, int rows, int vectors>
HWY_NOINLINE void multiply_tile(const ByteTile& tile) {
  Several<Several<Whole, vectors>, rows> sums;
#pragma GCC unroll 24
  for (int index = 0; index < rows * vectors; ++index) {
    sums[index / vectors][index % vectors] = load_whole(tile.offsets + index % vectors * lanes);
  }
  const int8_t* panel = tile.panel;
  const int8_t* ahead = tile.prefetch;
  const uint8_t* left = tile.left;
  for (const uint8_t* end = left + 4 * tile.words; left != end; left += 4) {
    __builtin_prefetch(ahead, 0, 2);
    ahead += tile.prefetch_step;
    Several<Whole, vectors> weights;
#pragma GCC unroll 4
    for (int vector = 0; vector < vectors; ++vector, panel += Dot::steps * lanes) {
      weights[vector] = Dot::load_weights(panel);
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      int32_t word = 0;
      std::memcpy(&word, left + row * tile.left_stride, sizeof word);
      const Whole words = splat_whole(word);
#pragma GCC unroll 4
      for (int vector = 0; vector < vectors; ++vector) {
        sums[row][vector] = Dot::add(sums[row][vector], words, weights[vector]);
      }
    }
  }
  int32_t* const stored = tile.sums;
#pragma GCC unroll 24
  for (int index = 0; index < rows * vectors; ++index) {
    hn::Store(sums[index / vectors][index % vectors], whole_tag,
              stored + index / vectors * tile_columns + index % vectors * lanes);
  }
}

/// By vectors, then rows.
template <typename Dot, size_t... index>
constexpr auto tabulate(std::index_sequence<index...> /*all*/) {
  return std::array{multiply_tile<Dot, index % tile_rows + 1, index / tile_rows + 1>...};
}

/// Runs `tile` down all the rows of a block of one panel. They are shared out evenly.
template <typename Dot>
void multiply_panel(ByteTile tile, const int32_t* row_sums, const Finish& finish,
                    OutputBlock block) {
  static constexpr auto functions =
      tabulate<Dot>(std::make_index_sequence<size_t{tile_rows} * tile_vectors>());
  constexpr int64_t line = 64;
  const int64_t vectors = ceil_divide(block.columns, lanes);
  const int64_t tiles = ceil_divide(block.rows, tile_rows);
  const int64_t taller = block.rows % tiles;
  const int64_t least = block.rows / tiles;
  tile.prefetch_step = std::min(line, ceil_divide(Dot::steps * vectors * lanes, tiles));
  int32_t* const sums = tile.sums;
  block.rows = 0;
  for (int64_t index = 1; index <= tiles; ++index) {
    const int64_t height = least + (index <= taller ? 1 : 0);
    tile.sums = sums + block.rows * tile_columns;
    functions[(vectors - 1) * tile_rows + height - 1](tile);
    block.rows += height;
    if (index < tiles) {
      tile.left += height * tile.left_stride;
      tile.prefetch += tile.words * tile.prefetch_step;
    }
    if (index == tiles || block.rows + tile_rows > rows_to_finish) {
      if (finish.row_factors != nullptr) {
        add_row_terms(sums, tile_columns, row_sums, finish.row_factors + block.column, block);
      }
      finish_block(finish, block, [sums](int64_t row, int64_t column) HWY_ATTR {
        return load_whole(sums + row * tile_columns + column);
      });
      row_sums += block.rows;
      block.row += std::exchange(block.rows, 0);
    }
  }
}

template <typename Dot>
void multiply_with(const ByteWindows& left, const PackedBytes& right, const int8_t* panels,
                   const Finish& finish, const OutputBlock& block, std::byte* workspace) {
  using Element = typename Dot::Element;
  auto* const row_sums = reinterpret_cast<int32_t*>(workspace);
  const Rows<Element> rows = gather_windows(left, block.row, block.rows, right.padded_depth(),
                                            reinterpret_cast<Element*>(row_sums + block.rows));
  if (finish.row_factors != nullptr) {
    sum_rows(rows, block.rows, right.depth, row_sums);
  }
  HWY_ALIGN std::array<int32_t, rows_to_finish * tile_columns> sums;
  for (int64_t column = 0; column < block.columns; column += tile_columns) {
    const int8_t* panel = panels + column * right.padded_depth();
    const bool is_last = column + tile_columns >= block.columns;
    multiply_panel<Dot>(
        {.left = reinterpret_cast<const uint8_t*>(rows.first),
         .left_stride = rows.stride * int64_t{sizeof(Element)},
         .panel = panel,
         .words = right.padded_depth() / Dot::steps,
         .offsets = finish.offsets + block.column + column,
         .sums = sums.data(),
         .prefetch = is_last ? panels : panel + tile_columns * right.padded_depth()},
        row_sums, finish,
        {block.row, block.rows, block.column + column,
         std::min(tile_columns, block.columns - column)});
  }
}

void multiply_bytes(const ByteWindows& left, const PackedBytes& right, const int8_t* panels,
                    const Finish& finish, const OutputBlock& block, std::byte* workspace) {
  static constexpr std::array functions{multiply_with<Pairs>, multiply_with<Quads>};
  functions[right.dot == DotProduct::quads ? 1 : 0](left, right, panels, finish, block, workspace);
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(has_vnni);
HWY_EXPORT(multiply_bytes);

bool has_vnni() { return HWY_DYNAMIC_DISPATCH(has_vnni)(); }

void multiply_bytes(const ByteWindows& left, const PackedBytes& right, const int8_t* panels,
                    const Finish& finish, const OutputBlock& block, std::byte* workspace) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes)(left, right, panels, finish, block, workspace);
}

}  // namespace tare::internal
#endif
