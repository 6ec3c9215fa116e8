#include "ops/cpu/gemm_kernel.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/gemm_kernel.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// Rows of B that one pass over C takes in: few enough that the next ones can be fetched into L2
/// meanwhile, and enough to make reloading C cheap.
constexpr int64_t longest_slice = 512;
constexpr int64_t line_floats = 16;

/// One slice of one panel of B, against some rows of A.
struct Tile {
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t depth;
  std::span<const int64_t> pieces;
  int64_t piece_length;
  float* c;
  int64_t c_stride;
  /// The columns in the last vector.
  int64_t last_columns;
  const float* bias;
  /// The residual or, after the first slice, C itself.
  const float* addend;
  Activation activation;
  /// Each step of the sum prefetches one address, and moves it on by this many floats.
  const float* prefetch;
  int64_t prefetch_step;
};

template <int rows, int vectors>
using Sums = Several<Vectors<vectors>, rows>;

template <int rows, int vectors, bool ragged>
HWY_INLINE void finish(const Tile& tile, const Sums<rows, vectors>& sums) {
  const Vector low = splat(tile.activation.low);
  const Vector high = splat(tile.activation.high);
  const bool clamps = tile.activation.kind == Activation::Kind::clamp;
  const float* const bias = tile.bias;
  const float* const addend = tile.addend;
  float* const c = tile.c;
  const int64_t stride = tile.c_stride;
  const int64_t last_columns = tile.last_columns;
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < vectors; ++vector) {
      const int64_t count = ragged && vector == vectors - 1 ? last_columns : lanes;
      const int64_t at = row * stride + vector * lanes;
      Vector sum = sums[row][vector];
      if (bias != nullptr) {
        sum = hn::Add(sum, load(bias + vector * lanes, count));
      }
      if (addend != nullptr) {
        sum = hn::Add(sum, load(addend + at, count));
      }
      store(clamps ? clamp(sum, low, high) : sum, c + at, count);
    }
  }
}

template <int rows, int vectors, bool ragged>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  Sums<rows, vectors> sums;
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < vectors; ++vector) {
      sums[row][vector] = hn::Zero(tag);
      const int64_t at = row * tile.c_stride + vector * lanes;
      __builtin_prefetch(tile.c + at, 1);
      if (tile.addend != nullptr) {
        __builtin_prefetch(tile.addend + at);
      }
    }
  }
  const float* b = tile.b;
  const float* ahead = tile.prefetch;
  for (const int64_t piece : tile.pieces) {
    const float* a = tile.a + piece;
#pragma GCC unroll 2
    for (const float* end = a + tile.piece_length; a != end; ++a, b += vectors * lanes) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += tile.prefetch_step;
      Vectors<vectors> weights;
#pragma GCC unroll 4
      for (int vector = 0; vector < vectors; ++vector) {
        weights[vector] = load(b + vector * lanes);
      }
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        const Vector element = splat(a[row * tile.a_stride]);
#pragma GCC unroll 4
        for (int vector = 0; vector < vectors; ++vector) {
          sums[row][vector] = hn::MulAdd(element, weights[vector], sums[row][vector]);
        }
      }
    }
  }
  finish<rows, vectors, ragged>(tile, sums);
}

using TileFunction = void (*)(const Tile&);

template <size_t... index>
constexpr std::array<TileFunction, sizeof...(index)> tabulate(
    std::index_sequence<index...> /*all*/) {
  return {multiply_tile<index % tile_rows + 1, index / tile_rows % tile_vectors + 1,
                        index >= size_t{tile_rows} * tile_vectors>...};
}

/// By raggedness, then vectors, then rows.
constexpr auto tile_functions =
    tabulate(std::make_index_sequence<size_t{2} * tile_vectors * tile_rows>());

void apply_gelu(float* c, int64_t stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += lanes) {
      float* at = c + row * stride + column;
      store(gelu(load(at, columns - column)), at, columns - column);
    }
  }
}

/// Runs `tile` down all the rows. They are shared out evenly, since a tile of one or two rows
/// leaves the processor waiting on its own sums.
void multiply_panel(Tile tile, int64_t rows, int64_t columns) {
  const int64_t vectors = ceil_divide(columns, lanes);
  tile.last_columns = columns - (vectors - 1) * lanes;
  const TileFunction* functions =
      &tile_functions[((tile.last_columns < lanes ? tile_vectors : 0) + vectors - 1) * tile_rows];
  const int64_t tiles = ceil_divide(rows, tile_rows);
  const int64_t taller = rows % tiles;
  const int64_t least = rows / tiles;
  tile.prefetch_step = std::min(line_floats, ceil_divide(tile_columns, tiles));
  for (int64_t index = 0; index < tiles; ++index) {
    const int64_t height = least + (index < taller ? 1 : 0);
    functions[height - 1](tile);
    if (tile.activation.kind == Activation::Kind::gelu) {
      apply_gelu(tile.c, tile.c_stride, height, columns);
    }
    if (index + 1 < tiles) {
      tile.a += height * tile.a_stride;
      tile.c += height * tile.c_stride;
      tile.addend = tile.addend != nullptr ? tile.addend + height * tile.c_stride : nullptr;
      tile.prefetch += tile.depth * tile.prefetch_step;
    }
  }
}

const float* panel_at(const Gemm& gemm, int64_t row, int64_t column) {
  const int64_t width = std::min(tile_columns, round_up(gemm.columns - column, lanes));
  return gemm.b + column * gemm.depth + row * width;
}

/// One row alone has too few sums in a tile to keep the processor busy, so it takes several whole
/// panels at once. Each sum is taken in the same order as in a tile.
constexpr int row_vectors = 8 / tile_vectors * tile_vectors;

HWY_NOINLINE void multiply_row(const Tile& tile, int64_t panel_stride) {
  Sums<1, row_vectors> sums;
#pragma GCC unroll 8
  for (int vector = 0; vector < row_vectors; ++vector) {
    sums[0][vector] = hn::Zero(tag);
  }
  for (int64_t step = 0; step < tile.depth; ++step) {
    const Vector element = splat(tile.a[step]);
#pragma GCC unroll 8
    for (int vector = 0; vector < row_vectors; ++vector) {
      const float* panel = tile.b + vector / tile_vectors * panel_stride;
      sums[0][vector] =
          hn::MulAdd(element, load(panel + step * tile_columns + vector % tile_vectors * lanes),
                     sums[0][vector]);
    }
  }
  finish<1, row_vectors, false>(tile, sums);
  if (tile.activation.kind == Activation::Kind::gelu) {
    apply_gelu(tile.c, 0, 1, row_vectors * lanes);
  }
}

void multiply_slice(const Gemm& gemm, const float* a, int64_t begin, int64_t end) {
  const FloatEpilogue& epilogue = gemm.epilogue;
  const float* bias = begin == 0 ? epilogue.bias : nullptr;
  const float* addend = begin == 0 ? epilogue.residual : gemm.c;
  static constexpr std::array<int64_t, 1> one_piece{0};
  const int64_t piece_length =
      gemm.pieces.empty() ? end - begin : gemm.depth / std::ssize(gemm.pieces);
  const float* following = end < gemm.depth ? panel_at(gemm, end, 0) : gemm.next_b;
  for (int64_t column = 0; column < gemm.columns;) {
    const int64_t next = column + tile_columns;
    const float* prefetch = next < gemm.columns ? panel_at(gemm, begin, next) : following;
    const Tile tile{
        .a = a,
        .a_stride = gemm.a_stride,
        .b = panel_at(gemm, begin, column),
        .depth = end - begin,
        .pieces = gemm.pieces.empty() ? std::span<const int64_t>(one_piece) : gemm.pieces,
        .piece_length = piece_length,
        .c = gemm.c + column,
        .c_stride = gemm.c_stride,
        .bias = bias != nullptr ? bias + column : nullptr,
        .addend = addend != nullptr ? addend + column : nullptr,
        .activation = end == gemm.depth ? epilogue.activation : Activation(),
        .prefetch = prefetch != nullptr ? prefetch : panel_at(gemm, 0, 0)};
    if (gemm.rows == 1 && gemm.pieces.empty() && column + row_vectors * lanes <= gemm.columns) {
      multiply_row(tile, tile_columns * gemm.depth);
      column += row_vectors * lanes;
    } else {
      multiply_panel(tile, gemm.rows, std::min(tile_columns, gemm.columns - column));
      column = next;
    }
  }
}

void multiply_part(const Gemm& gemm, int64_t begin, int64_t end) {
  if (!gemm.pieces.empty()) {
    multiply_slice(gemm, gemm.a, begin, end);
    return;
  }
  // A depth of 0 still takes one slice, for the epilogue.
  const int64_t slices = std::max<int64_t>(ceil_divide(end - begin, longest_slice), 1);
  const int64_t length = round_up(ceil_divide(end - begin, slices), line_floats);
  for (int64_t slice = 0; slice < slices; ++slice) {
    const int64_t first = begin + slice * length;
    multiply_slice(gemm, gemm.a + slice * length, first, std::min(end, first + length));
  }
}

GemmTile gemm_tile() { return {tile_rows, tile_columns, lanes}; }

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(gemm_tile);
HWY_EXPORT(multiply_part);

GemmTile gemm_tile() { return HWY_DYNAMIC_DISPATCH(gemm_tile)(); }

void multiply(const Gemm& gemm) { multiply_part(gemm, 0, gemm.depth); }

void multiply_part(const Gemm& gemm, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(multiply_part)(gemm, begin, end);
}

}  // namespace tare::internal
#endif
