// Hashing without tables. Every candidate costs a Philox call, but only those that pass a >= c exp(-r) / w go on to the
// logarithms and the division, and they are gathered first so that the warp does that together.

#include "kernels/minhash/philox_tables.cuh"
#include "kernels/minhash/pieces.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {
namespace {

struct SeededSearch {
  static constexpr int max_samples = max_group_samples / 2;  // Wider groups would spare it no work, and run slower

  PhiloxTables tables;

  struct Survivor {
    int column;
    int sample;
    float ln_weight;
  };

  __device__ void settle(const Piece& piece, float limit, WarpStack<Survivor>& stack, Leaders& leaders) const {
    const int count = stack.pop(warp_lanes);
    const Survivor survivor = stack.items[stack.size + min(threadIdx.x, count - 1)];
    const Draw draw = tables.draw(piece.first_sample + survivor.sample, survivor.column);
    leaders.offer<1>({survivor.sample}, {Pick::of(draw, survivor.column, survivor.ln_weight)},
                     threadIdx.x < count ? limit : not_a_number);
  }

  /// Lanes hold entries while the samples go by, so any number of samples keeps them busy. A tail of few entries is
  /// spread over several lanes each.
  __device__ void run(const Matrix& matrix, const Piece& piece, float limit, Leaders& leaders) const {
    constexpr int together = tuning.seeded_draws_in_flight;
    constexpr float roundings = 2e-3F;
    constexpr float fast_log_error = 1e-6F;
    __shared__ Survivor storage[(together + 1) * warp_lanes];
    WarpStack<Survivor> stack{storage};
    for (std::int64_t next = piece.range.begin; next < piece.range.end;) {
      const int log2_entries = 31 - __clz(static_cast<int>(min(piece.range.end - next, std::int64_t{warp_lanes})));
      const int sharers = warp_lanes >> log2_entries;
      const Entry entry = matrix.entry(next + threadIdx.x / sharers, piece.range.end);
      next += 1 << log2_entries;
      const float ln_weight = logf(entry.weight);
      const float reach = entry.weight > 0 ? __expf(limit + ln_weight + roundings) : -infinity;
      for (int first = 0; first < piece.samples; first += together * sharers) {
#pragma unroll
        for (int i = 0; i < together; ++i) {
          const int sample = first + i * sharers + threadIdx.x % sharers;
          const float3 u = tables.uniforms(piece.first_sample + sample, entry.column);
          stack.push_if((-__logf(u.y) - fast_log_error) * u.x <= reach && sample < piece.samples,
                        {entry.column, sample, ln_weight});
        }
        while (stack.size >= warp_lanes) settle(piece, limit, stack, leaders);
      }
    }
    if (stack.size > 0) settle(piece, limit, stack, leaders);
  }
};

}  // namespace

void hash_from_seed(const MinHashArgs& args, Pick* partial_picks, Launcher& launcher) {
  hash_pieces(Matrix::of(args), SeededSearch{{args.seed}}, partial_picks, launcher);
}

}  // namespace assay::kernels::minhash
