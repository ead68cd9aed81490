#pragma once

// The joint network's products. They are not cuBLAS's because one of their sizes, the number of cells, is known only on
// the device, and because what follows each happens in its registers.

#include "kernels/joint/stages.cuh"

namespace assay::kernels::joint {

/// a b^T, where a has a row for each cell of the chunk. For an epilogue that `sums_over_cells` both have, and it is
/// a^T b, with the cells divided among `splits` sums.
struct Product {
  FloatType type;
  Chunk chunk;
  Matrix a, b;
  int depth = 0;  ///< Beyond it, one of the operands holds only zeros
  int splits = 1;
};

/// Rows of the result, across some tiles.
struct Strip {
  int first_row;
  int first_column, end_column;
  int first_term, end_term;
  int split;
};

struct TileShape {
  int rows, columns;
  int at_once;  ///< On the current device
};

/// How a kernel's workers, which are blocks or clusters, share a product.
struct Tiling {
  static constexpr int term_multiple = 64;

  int tile_rows, tile_columns;
  int columns;
  int strip_columns;
  int workers;

  /// Where it can be, a strip is one tile. Those across a row then run together, and fetch their a from memory once.
  template <class Epilogue>
  static Tiling of(const Product& product, const TileShape& shape) {
    const auto [tile_rows, max_tile_columns, max_workers] = shape;
    const int rows = Epilogue::sums_over_cells ? product.a.columns : product.chunk.capacity;
    const int columns = Epilogue::sums_over_cells ? product.b.columns : product.b.rows;
    const int tiles = ceil_div(columns, max_tile_columns);
    const int tile_columns = round_up(ceil_div(columns, tiles), Matrix::column_multiple);
    const int row_tiles = ceil_div(rows, tile_rows) * product.splits;
    const int parts = Epilogue::needs_whole_rows ? 1 : tiles;
    return {tile_rows, tile_columns, columns, tiles / parts * tile_columns,
            static_cast<int>(std::min<std::int64_t>(max_workers, std::int64_t{row_tiles} * parts))};
  }

  template <class Epilogue, class Body>
  __device__ void for_each_strip(const Product& product, int worker, Body body) const {
    const int cells = product.chunk.count();
    const int terms = Epilogue::sums_over_cells ? cells : product.depth;
    const int split_terms = round_up(ceil_div(terms, product.splits), term_multiple);
    const int down = ceil_div(Epilogue::sums_over_cells ? product.a.columns : cells, tile_rows);
    const int across = ceil_div(columns, strip_columns);
    const int strips = cells == 0 ? 0 : ceil_div(terms, split_terms) * down * across;
    for (int strip = worker; strip < strips; strip += workers) {
      const int column = strip % across * strip_columns;
      const int split = strip / across / down;
      body(Strip{strip / across % down * tile_rows, column, min(column + strip_columns, columns), split * split_terms,
                 min((split + 1) * split_terms, terms), split});
    }
  }
};

/// A thread's part of a tile: in each of some rows, a pack of 8 columns out of each 8 `lanes`.
template <int row_count, int packs, int lanes_in_row>
struct Fragment {
  static constexpr int rows = row_count;
  static constexpr int lanes = lanes_in_row;
  static constexpr int width = 8;

  /// In the order of the tensor cores.
  float sums[rows * packs * width];
  int first_column, end_column;  ///< Of the tile

  __host__ __device__ static constexpr int index(int row, int pack, int i) {
    return ((pack * width + i) / 2 * rows + row) * 2 + i % 2;
  }

  /// Calls `body(row, column, values)`.
  template <class Body>
  __device__ void for_packs(Body body) const {
#pragma unroll
    for (int pack = 0; pack < packs; ++pack) {
      const int column = first_column + (pack * lanes + static_cast<int>(threadIdx.x % lanes)) * width;
      if (column >= end_column) continue;
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        float values[width];
#pragma unroll
        for (int i = 0; i < width; ++i) values[i] = sums[index(row, pack, i)];
        body(row, column, values);
      }
    }
  }
};

/// Runs an epilogue over a strip, for the rows from `first_row` on that lie `row_step` apart. `multiply(fragment)`
/// computes the tile that the fragment names.
template <class T, class Tile, class Epilogue, class Multiply>
__device__ void compute_strip(const Epilogue& epilogue, const Chunk& chunk, const Strip& strip, int tile_columns,
                              int first_row, int row_step, Tile& tile, Multiply multiply) {
  typename Epilogue::Row rows[Tile::rows];
#pragma unroll
  for (int i = 0; i < Tile::rows; ++i) rows[i] = epilogue.begin(chunk, first_row + i * row_step, strip.split);
  for (tile.first_column = strip.first_column; tile.first_column < strip.end_column;
       tile.first_column += tile_columns) {
    tile.end_column = min(tile.first_column + tile_columns, strip.end_column);
    multiply(tile);
    epilogue.template take<T>(rows, tile);
  }
  if constexpr (Epilogue::needs_whole_rows) {
#pragma unroll
    for (int i = 0; i < Tile::rows; ++i) epilogue.end(chunk, first_row + i * row_step, rows[i], Tile::lanes);
  }
}

TileShape portable_tiles();
template <class Epilogue>
void multiply_portably(const Product& product, const Epilogue& epilogue, Launcher& launcher);

/// Whether the current device can run it.
bool has_wgmma();
TileShape wgmma_tiles();
/// For 16-bit types.
template <class Epilogue>
void multiply_by_wgmma(const Product& product, const Epilogue& epilogue, Launcher& launcher);

}  // namespace assay::kernels::joint
