#pragma once

// Deliberately broken code, shared by the CPU and CUDA variants of the test plugin.

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define FAULTS_SHARED __host__ __device__
#else
#define FAULTS_SHARED
#endif

struct CUstream_st;

namespace faults {

enum class Fault {
  none,
  unwritten,
  skips_last,
  ragged_tail,
  one_wrong,
  nan_output,
  writes_before,
  writes_past,
  modifies_input,
  needs_zeroed_output,
  needs_zeroed_workspace,
  rereads_input,
  illegal_address,
  endless_loop,
  ignores_upstream,
  gradient_off,
  wrong_sign,
  // These are in how the code is called.
  cached,
  first_calls_only,
  crash,
  side_stream,
  default_stream,
  unjoined_stream,
  failed_launch,
  synchronises,
};

/// y = x^3 and its gradient, one element at a time.
struct Cube {
  Fault fault;
  std::int64_t count;
  volatile float* x;
  volatile float* y;
  const float* d_y;
  float* d_x;
  float* workspace;

  [[nodiscard]] FAULTS_SHARED bool skips(std::int64_t i) const {
    return fault == Fault::unwritten || (fault == Fault::skips_last && i == count - 1) ||
           (fault == Fault::ragged_tail && i >= 32 && i >= count / 32 * 32);
  }

  FAULTS_SHARED void misbehave() const {
    if (fault == Fault::writes_before) y[-1] = 1;
    if (fault == Fault::writes_past) y[count] = 1;
    if (fault == Fault::modifies_input) x[0] = -x[0];
    if (fault == Fault::illegal_address) y[std::int64_t{1} << 46] = 1;
    while (fault == Fault::endless_loop) y[0] = 1;
  }

  FAULTS_SHARED void forward(std::int64_t i) const {
    if (skips(i)) return;
    float value = x[i] * x[i] * x[i];
    if (fault == Fault::one_wrong && i == count / 3) value *= 1.001F;
    if (fault == Fault::nan_output && i == count / 2) value = NAN;
    if (fault == Fault::needs_zeroed_output) value += y[i];
    if (fault == Fault::needs_zeroed_workspace) value += fmaxf(workspace[i], 0);
    if (fault == Fault::rereads_input) {
      y[i] = x[i] * x[i];
      value = y[i] * x[i];
    }
    y[i] = value;
    if (i == 0) misbehave();
  }

  FAULTS_SHARED void backward(std::int64_t i) const {
    const float value = 3 * x[i] * x[i] * (fault == Fault::ignores_upstream ? 1 : d_y[i]);
    d_x[i] = fault == Fault::wrong_sign && i == count / 2 ? -value : value * (fault == Fault::gradient_off ? 1.01F : 1);
  }
};

enum class SumFault { none, half_precision, race, unordered, shared_memory_race };

/// Keeps 11 bits, as f16 does.
FAULTS_SHARED inline float to_half_precision(float value) {
  int exponent = 0;
  const float fraction = frexpf(value, &exponent);
  return ldexpf(rintf(fraction * 2048) / 2048, exponent);
}

void launch_cube(const Cube& cube, bool backward, CUstream_st* stream);
void launch_sum(SumFault fault, const float* x, std::int64_t count, float* y, CUstream_st* stream);
void launch_copy(void* target, const void* source, std::size_t bytes, CUstream_st* stream);
void launch_zeros(void* y, std::size_t bytes, CUstream_st* stream);

}  // namespace faults
