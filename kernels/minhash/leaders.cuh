#pragma once

#include "kernels/minhash/sampling.cuh"

namespace assay::kernels::minhash {

inline constexpr int max_group_samples = 256;

/// The best pick so far for each sample of a group, in one warp's shared memory.
class Leaders {
 public:
  __device__ void clear() {
    __syncwarp();
    for (int sample = threadIdx.x; sample < max_group_samples; sample += warp_lanes) keys_[sample] = vacant;
    __syncwarp();
  }

  __device__ bool has(int sample) const { return keys_[sample] != vacant; }

  __device__ float ln_a(int sample) const { return has(sample) ? from_ordered(keys_[sample]) : infinity; }

  __device__ Pick pick(int sample) const {
    return has(sample) ? Pick{ln_a(sample), hashes_[sample].column, hashes_[sample].t} : Pick::none();
  }

  /// The whole warp calls this. No pick that is NaN may take part.
  template <int count>
  __device__ void offer(const int (&samples)[count], const Pick (&picks)[count], const bool (&take_part)[count]) {
    int before[count];
#pragma unroll
    for (int i = 0; i < count; ++i) before[i] = lower_if(take_part[i], keys_[samples[i]], ordered(picks[i].ln_a));
    __syncwarp();

    // Only one lane can have lowered a key to its final value. Others that match it are ties, which are rare.
    bool any_tie = false;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int key = ordered(picks[i].ln_a);
      if ((keys_[samples[i]] == key) & (before[i] > key)) hashes_[samples[i]] = {picks[i].column, picks[i].t};
      any_tie |= before[i] == key;
    }
    __syncwarp();
    for (unsigned lanes = __ballot_sync(whole_warp, any_tie); lanes != 0; lanes &= lanes - 1) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const bool my_turn = threadIdx.x + 1 == __ffs(lanes) && before[i] == ordered(picks[i].ln_a);
        if (my_turn && picks[i].beats(pick(samples[i]))) hashes_[samples[i]] = {picks[i].column, picks[i].t};
      }
      __syncwarp();
    }
  }

 private:
  /// The earlier value, or else one below every key. In C++ this would cost a branch.
  __device__ static int lower_if(bool condition, int& target, int key) {
    int before = INT_MIN;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p atom.shared.min.s32 %0, [%2], %3;}"
                 : "+r"(before)
                 : "r"(unsigned{condition}), "r"(static_cast<unsigned>(__cvta_generic_to_shared(&target))), "r"(key)
                 : "memory");
    return before;
  }

  static constexpr int vacant = INT_MAX;
  int keys_[max_group_samples];
  struct alignas(8) {
    int column;
    float t;
  } hashes_[max_group_samples];
};

/// Work that a warp has yet to do, in its shared memory. The whole warp calls every function.
template <class Item>
struct WarpStack {
  Item* items;
  int size = 0;

  __device__ void push_if(bool wanted, const Item& item) {
    const unsigned pushing = __ballot_sync(whole_warp, wanted);
    if (wanted) items[size + __popc(pushing & ((1U << threadIdx.x) - 1))] = item;
    size += __popc(pushing);
  }

  /// An item for each bit that is set.
  template <class ItemAt>
  __device__ void push_each(unsigned bits, ItemAt item_at) {
    const int end = size + scan_lanes(__popc(bits));
    for (int place = end; bits != 0;) {
      const int bit = 31 - __clz(bits);
      items[--place] = item_at(bit);
      bits ^= 1U << bit;
    }
    size = __shfl_sync(whole_warp, end, warp_lanes - 1);
  }

  /// Drops up to `most` items, which stay at `items + size` until the next push, and says how many.
  __device__ int pop(int most) {
    const int count = min(size, most);
    size -= count;
    __syncwarp();
    return count;
  }
};

}  // namespace assay::kernels::minhash
