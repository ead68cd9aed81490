#pragma once

// The harness's own kernels. Each function only queues one; launch errors surface in `Device::finish`.

#include "harness/device/device.hpp"

namespace assay::gpu {

struct Queue {
  CUstream_st* stream;
  int multiprocessors;
};

struct Totals {
  unsigned long long sum = 0;
  unsigned long long least = ~0ULL;
};

/// In pinned memory, between the host and the holding kernel.
struct HoldFlags {
  volatile int released;
  volatile int gave_up;
};

void generate(Queue queue, const Tensor& floats, const Distribution& distribution, std::uint64_t key,
              std::int64_t first);
void add_hash(Queue queue, const Tensor& tensor, Totals* totals);
void add_matches(Queue queue, const Pattern& pattern, const Pattern& also, Totals* totals);

void hold(Queue queue, HoldFlags* flags, std::int64_t give_up_nanoseconds);
void copy_late(Queue queue, const LateCopies& copies);
void spin(Queue queue, std::int64_t nanoseconds);
/// `bytes` and both addresses are multiples of 16.
void copy(Queue queue, void* target, const void* source, std::size_t bytes);
double multiply_add_load(Queue queue, float* sink);

void measure_tensor_core_sums(Queue queue, TensorCoreSums* found);

/// Before Hopper, and on it. They return 0 for a unit that they lack.
double mma_load(Queue queue, Work::Unit unit, int* sink);
double wgmma_load(Queue queue, Work::Unit unit, int* sink);

}  // namespace assay::gpu
