#pragma once

#include <cstdint>

struct CUstream_st;

/// y = x * sigmoid(x). The stream is a `cudaStream_t`.
void launch(const float* x, float* y, std::int64_t count, CUstream_st* stream);
