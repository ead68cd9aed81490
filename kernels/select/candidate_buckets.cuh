#pragma once

// Ways for a block to put candidates into buckets, of which the first holds the best. The whole block calls each
// function. Its threads are a power of two, and at least 256.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {

struct AllCandidates {
  const Candidate* held;
  int count;

  __device__ Candidate model() const { return held[0]; }

  template <class Body>
  __device__ void visit(Body body) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += blockDim.x) body(held[i]);
  }
};

struct CandidatesBetween {
  AllCandidates all;
  Candidate least, most;

  __device__ Candidate model() const { return least; }

  template <class Body>
  __device__ void visit(Body body) const {
    all.visit([&](Candidate mine) {
      if (mine >= least && mine <= most) body(mine);
    });
  }
};

/// A count for each bucket, in shared memory.
struct BucketCounts {
  static constexpr int per_thread = 4;

  int* counts;
  int* warp_totals;

  /// This thread's buckets: `starts[i]` candidates come before its i-th, and the last entry is the end.
  struct Starts {
    int starts[per_thread + 1];
  };

  __device__ int4& mine() const { return reinterpret_cast<int4*>(counts)[threadIdx.x]; }
  __device__ void clear() const { mine() = {}; }

  /// Called after a barrier that follows `clear`.
  template <class Candidates, class Buckets>
  __device__ Starts tally(const Candidates& candidates, const Buckets& buckets) const {
    candidates.visit([&](Candidate mine) { atomicAdd(&counts[buckets.of(mine)], 1); });
    __syncthreads();
    const int4 sizes = mine();
    const int total = sizes.x + sizes.y + sizes.z + sizes.w;
    const int start = sum_before_in_block(total, warp_totals);
    const int end = start + total;
    return {{start, start + sizes.x, start + sizes.x + sizes.y, end - sizes.w, end}};
  }
};

/// Buckets of equal width, from the best key to the worst. Where that gives each key several, as with 16-bit values,
/// the positions share those out. It is quick, but outliers can crowd a bucket.
class EvenBuckets {
 public:
  /// It has a barrier. `of_warps` is shared memory for each warp.
  template <class Candidates>
  __device__ EvenBuckets(const Candidates& candidates, uint4* of_warps) {
    const Candidate model = candidates.model();
    uint4 seen{};
    candidates.visit([&](Candidate mine) {
      const Candidate differing = mine ^ model;
      seen = {max(seen.x, key_bits(mine)), max(seen.y, ~key_bits(mine)), seen.z | key_bits(differing),
              seen.w | static_cast<unsigned>(differing)};
    });
    const auto over_lanes = [](uint4 mine) {
      return uint4{max_lanes(mine.x), max_lanes(mine.y), or_lanes(mine.z), or_lanes(mine.w)};
    };
    seen = over_lanes(seen);
    if (threadIdx.x % warp_lanes == 0) of_warps[threadIdx.x / warp_lanes] = seen;
    __syncthreads();
    seen = over_lanes(of_warps[threadIdx.x & (blockDim.x / warp_lanes - 1)]);

    best_ = seen.x;
    range_ = seen.x - ~seen.y;
    const int common_low_bits = __ffs(seen.z | 1U << 31) - 1;
    const int bucket_bits = __ffs(blockDim.x * BucketCounts::per_thread) - 1;
    const int spare_bits = bucket_bits - (32 - __clz(range_ >> common_low_bits));
    key_shift_ = common_low_bits + max(-spare_bits, 0);
    keys_within_ = (1U << key_shift_) - (1U << common_low_bits);
    position_bits_ = max(spare_bits, 0);
    position_shift_ = max(32 - __clz(seen.w) - position_bits_, 0);
    first_position_ = position_in(model) & ~0U << (32 - __clz(seen.w));
  }

  __device__ int of(Candidate mine) const {
    return ((best_ - key_bits(mine)) >> key_shift_ << position_bits_) +
           ((position_in(mine) - first_position_) >> position_shift_);
  }

  /// A bar that just the candidates up to this bucket reach.
  __device__ Candidate end_of(unsigned bucket) const {
    const unsigned key = best_ - min((bucket >> position_bits_ << key_shift_) + keys_within_, range_);
    const unsigned offset = (((bucket & ((1U << position_bits_) - 1)) + 1) << position_shift_) - 1;
    return Candidate{key} << 32 | ~min(first_position_ + offset, unsigned{INT_MAX});
  }

 private:
  __device__ static unsigned key_bits(Candidate mine) { return static_cast<unsigned>(mine >> 32); }

  unsigned best_, range_, keys_within_, first_position_;
  int key_shift_, position_bits_, position_shift_;
};

/// Every `stride`-th candidate, best first. `samples` is a power of two, up to the threads. It ends with a barrier.
__device__ inline void sort_sample(const Candidate* held, int stride, int samples, Candidate* sorted) {
  const int team_bits = min(5, __ffs(blockDim.x) - __ffs(samples));
  if (const int sample = threadIdx.x >> team_bits; sample < samples) {
    const Candidate mine = held[sample * stride];
    int above = 0;
    for (int other = threadIdx.x & ((1 << team_bits) - 1); other < samples; other += 1 << team_bits)
      above += held[other * stride] > mine;
    above = sum_lanes(above, 1 << team_bits);
    if (threadIdx.x == sample << team_bits) sorted[above] = mine;
  }
  __syncthreads();
}

/// Buckets between the members of a sorted sample. No two candidates are equal, so they are small whatever the keys.
class SampledBuckets {
 public:
  static constexpr int max_samples = 256;

  /// It ends with a barrier. There must be at least 96 candidates.
  __device__ SampledBuckets(const Candidate* held, int count, Candidate* splitters)
      : splitters_(splitters), samples_(power_of_two_for(count / 12, max_samples)) {
    sort_sample(held, count / samples_, samples_, splitters);
  }

  __device__ int of(Candidate mine) const {
    int bucket = 0;
#pragma unroll 1
    for (int step = samples_ / 2; step > 0; step /= 2) bucket += splitters_[bucket + step - 1] > mine ? step : 0;
    return bucket;
  }

 private:
  const Candidate* splitters_;
  int samples_;
};

}  // namespace assay::kernels
