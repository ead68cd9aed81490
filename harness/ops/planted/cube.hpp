#pragma once

// A small kernel with a choice of mistakes, which `assay doctor --self-test` must catch.

#include "assay/call.hpp"
#include "harness/core/philox.hpp"

namespace assay::ops::planted {

enum class Fault { none, dropped_tail, slightly_off, writes_past, wrong_gradient, wrong_stream, failed_launch };

/// Writes x^3, or with `d_y` its gradient.
struct Cube {
  static constexpr int tile = 256;

  Fault fault;
  std::int64_t count;
  const float* x;
  const float* d_y;
  float* out;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    if (fault == Fault::dropped_tail && i >= count / tile * tile) return;
    const float slope = fault == Fault::wrong_gradient ? 2 : 3;
    out[i] = x[i] * x[i] * (d_y != nullptr ? slope * d_y[i] : x[i]);
    if (fault == Fault::slightly_off) out[i] *= 1.0001F;
    if (fault == Fault::writes_past && i == count - 1) out[count] = 0;
  }
};

void launch(const Cube& cube, CUstream_st* stream);

}  // namespace assay::ops::planted
