#pragma once

// How a warp turns a row of a wgmma tile's counts into results. Only three warps of a block do this, so no other warp
// hides their latency: each writer reads a few rows before it writes any, and has no branch to keep them apart.

#include "kernels/binary/product.cuh"
#include "kernels/common/access.cuh"

namespace assay::kernels::binary {

inline constexpr int tile_columns = 256;

/// The part of the output that a tile covers. A result is `4 count + row_term + column_terms[column]`.
struct TileColumns {
  int first;
  int count;
  const int* terms;
};

/// For rows of `c` that start on 16-byte boundaries. A lane has two runs of four columns.
class VectorWriter {
 public:
  struct Counts {
    ushort4 runs[2];
  };

  __device__ VectorWriter(const Product& product, TileColumns tile, int lane)
      : c_(product.c + tile.first + 4 * lane), n_(product.n), own_(4 * lane), room_(tile.count - 4 * lane) {
    for (int run = 0; run < 2; ++run) terms_[run] = *reinterpret_cast<const int4*>(tile.terms + own_ + run * distance);
  }

  __device__ Counts read(const std::uint16_t* counts, int /*row*/) const {
    return {*reinterpret_cast<const ushort4*>(counts + own_),
            *reinterpret_cast<const ushort4*>(counts + own_ + distance)};
  }

  __device__ void write(const Counts& counts, int row, int row_term, bool inside) const {
    const auto dot = [=](int count, int term) { return static_cast<float>(4 * count + row_term + term); };
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      const ushort4 four = counts.runs[run];
      const int4 terms = terms_[run];
      stream_out_if(inside && run * distance < room_,
                    reinterpret_cast<float4*>(c_ + std::int64_t{row} * n_ + run * distance),
                    float4{dot(four.x, terms.x), dot(four.y, terms.y), dot(four.z, terms.z), dot(four.w, terms.w)});
    }
  }

 private:
  static constexpr int distance = 4 * warp_lanes;
  float* c_;
  int n_, own_, room_;
  int4 terms_[2];
};

/// For any other `c`. Each row is shifted so that the warp's stores still fall on whole cache lines.
class ElementWriter {
 public:
  static constexpr int stores = tile_columns / warp_lanes + 1;

  struct Counts {
    int sums[stores];
  };

  __device__ ElementWriter(const Product& product, TileColumns tile, int lane)
      : c_(product.c + tile.first), n_(product.n), lane_(lane), tile_(tile) {}

  __device__ Counts read(const std::uint16_t* counts, int row) const {
    Counts all;
#pragma unroll
    for (int i = 0; i < stores; ++i) {
      const int unwrapped = first_column(row) + i * warp_lanes;
      const int column = i == 0 || i == stores - 1 ? unwrapped & (tile_columns - 1) : unwrapped;
      all.sums[i] = 4 * counts[column] + tile_.terms[column];
    }
    return all;
  }

  __device__ void write(const Counts& counts, int row, int row_term, bool inside) const {
    const int first = first_column(row);
    const unsigned end = inside ? tile_.count : 0;
    float* c = c_ + std::int64_t{row} * n_ + first;
#pragma unroll
    for (int i = 0; i < stores; ++i) {
      store_if(static_cast<unsigned>(first + i * warp_lanes) < end, c + i * warp_lanes,
               static_cast<float>(counts.sums[i] + row_term));
    }
  }

 private:
  __device__ int first_column(int row) const {
    return lane_ - (static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(c_) / sizeof(float)) +
                    static_cast<unsigned>(row) * n_) %
                       warp_lanes;
  }

  float* c_;
  int n_, lane_;
  TileColumns tile_;
};

/// A lane has eight columns, which make one byte of the packed row.
class SignWriter {
 public:
  using Counts = uint4;

  __device__ SignWriter(const Product& product, TileColumns tile, int lane)
      : bytes_(reinterpret_cast<std::uint8_t*>(product.bits) + tile.first / 8 + lane),
        pitch_(ceil_div(product.n, word_bits) * sizeof(Word)),
        own_(8 * lane),
        in_a_word_(own_ / word_bits * word_bits < tile.count) {
    constexpr float beyond_any_result = 1 << 24;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      // fminf turns a NaN into a limit that nothing reaches.
      const float limit =
          fmaxf(fminf(product.threshold_at(tile.first + own_ + i), beyond_any_result), -beyond_any_result);
      too_little_[i] = __float2int_ru(limit) - 1 - tile.terms[own_ + i];
    }
  }

  __device__ Counts read(const std::uint16_t* counts, int /*row*/) const {
    return *reinterpret_cast<const uint4*>(counts + own_);
  }

  __device__ void write(const Counts& counts, int row, int row_term, bool inside) const {
    const unsigned pairs[]{counts.x, counts.y, counts.z, counts.w};
    unsigned signs = 0;
#pragma unroll
    for (int i = 7; i >= 0; --i) {
      const int sum = __dp2a_lo(pairs[i / 2], i % 2 == 0 ? 4U : 4U << 8, static_cast<unsigned>(row_term));
      signs = __funnelshift_l(too_little_[i] - sum, signs, 1);  // Shifts the difference's sign in
    }
    store_if(inside && in_a_word_, bytes_ + std::int64_t{row} * pitch_, static_cast<std::uint8_t>(signs));
  }

 private:
  std::uint8_t* bytes_;
  int pitch_, own_;
  bool in_a_word_;
  int too_little_[8];
};

}  // namespace assay::kernels::binary
