// Hashing without tables. Every candidate costs a Philox call, but only those whose floor, c exp(-r) / w, could beat
// their sample's leader go on to the logarithms and the division. They are gathered, so that the warp does that
// together.

#include "kernels/minhash/philox_tables.cuh"
#include "kernels/minhash/pieces.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {
namespace {

struct SeededSearch {
  static constexpr int max_samples = max_group_samples / 2;  // Wider groups would spare it no work, and run slower
  static constexpr float first_limit_margin = tuning.seeded_limit_margin;

  PhiloxTables tables;

  /// An entry for each lane, or for a few lanes side by side if the piece has fewer left.
  struct Entries {
    int column;
    float ln_weight;
  };

  /// A survivor is its lane, above its sample.
  __device__ void settle(const Piece& piece, const Entries& mine, float limit, WarpStack<std::uint16_t>& stack,
                         Leaders& leaders) const {
    const int count = stack.pop(warp_lanes);
    const int survivor = stack.items[stack.size + min(threadIdx.x, count - 1)];
    const int sample = survivor % max_samples;
    const int column = __shfl_sync(whole_warp, mine.column, survivor / max_samples);
    const float ln_weight = __shfl_sync(whole_warp, mine.ln_weight, survivor / max_samples);
    const Pick pick = Pick::of(tables.draw(piece.first_sample + sample, column), column, ln_weight);
    leaders.offer<1>({sample}, {pick}, {threadIdx.x < count && pick.ln_a <= limit});
  }

  /// For each sample, the `a` that a pick must reach to matter, as a multiple of the limit's. That of a sample which
  /// the piece lacks is NaN.
  __device__ static void note_reaches(const Piece& piece, float limit, const Leaders& leaders, float* reaches) {
    __syncwarp();
#pragma unroll
    for (int sample = threadIdx.x; sample < max_samples; sample += warp_lanes) {
      const float leading = limit < infinity ? fmaxf(leaders.ln_a(sample) - limit, -80) : 0;
      reaches[sample] = sample < piece.samples ? __expf(fminf(leading, 0)) : not_a_number;
    }
    __syncwarp();
  }

  /// Lanes hold entries while the samples go by, so any number of samples keeps them busy.
  __device__ void run(const Matrix& matrix, const Piece& piece, float limit, Leaders& leaders) const {
    constexpr int together = 4;        // One load brings their reaches
    constexpr int round_samples = 32;  // For each lane, between two pushes
    constexpr float roundings = 2e-3F;
    constexpr float fast_log_error = 2e-6F;
    __shared__ std::uint16_t storage[(round_samples + 1) * warp_lanes];
    __shared__ alignas(16) float reaches[max_samples];
    WarpStack<std::uint16_t> stack{storage};
    for (std::int64_t next = piece.range.begin; next < piece.range.end;) {
      const int log2_entries = 31 - __clz(static_cast<int>(min(piece.range.end - next, std::int64_t{warp_lanes})));
      const int log2_sharers = 5 - log2_entries;
      const Entry entry = matrix.entry(next + (threadIdx.x >> log2_sharers), piece.range.end);
      next += 1 << log2_entries;
      const Entries mine{entry.column, logf(entry.weight)};
      const float reach = entry.weight > 0 ? __expf(limit + mine.ln_weight + roundings) * log2_e : not_a_number;
      note_reaches(piece, limit, leaders, reaches);

      const int share = ceil_div(piece.samples, together << log2_sharers) * together;
      const int share_start = (threadIdx.x & ((1 << log2_sharers) - 1)) * share;
      for (int done = 0; done < share; done += round_samples) {
        const int first = share_start + done;
        unsigned surviving = 0;
#pragma unroll 1
        for (int step = min(round_samples, share - done) - together; step >= 0; step -= together) {
          const int sample = first + step;
          const float4 four = *reinterpret_cast<const float4*>(reaches + sample);
          const float factors[together]{four.x, four.y, four.z, four.w};
          surviving <<= together;
#pragma unroll
          for (int i = 0; i < together; ++i) {
            const float2 u = tables.bounds_on_uniforms(piece.first_sample + sample + i, entry.column);
            if (-fast_log2(u.y) * u.x <= fmaf(reach, factors[i], fast_log_error)) surviving |= 1U << i;
          }
        }
        stack.push_each(surviving, [&](int bit) { return threadIdx.x * max_samples + first + bit; });
        while (stack.size >= warp_lanes) settle(piece, mine, limit, stack, leaders);
      }
      if (stack.size > 0) settle(piece, mine, limit, stack, leaders);
    }
  }
};

}  // namespace

void hash_from_seed(const MinHashArgs& args, Pick* partial_picks, Launcher& launcher) {
  hash_pieces(Matrix::of(args), SeededSearch{{args.seed}}, partial_picks, launcher);
}

}  // namespace assay::kernels::minhash
