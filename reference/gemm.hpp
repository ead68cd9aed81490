#pragma once

#include <cstdint>

namespace assay::reference {

/// c [m,n] = a [m,k] b [k,n], row-major, with the given distances between rows.
struct Gemm {
  std::int64_t m, n, k;
  const double* a;
  const double* b;
  double* c;
  std::int64_t a_stride, b_stride, c_stride;
};

// Eigen fixes its vector width when it is compiled, so gemm.cpp is compiled once for each of these.
void gemm_baseline(const Gemm& gemm);
void gemm_avx2(const Gemm& gemm);
void gemm_avx512(const Gemm& gemm);

inline void multiply_widest(const Gemm& gemm) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return gemm_avx512(gemm);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return gemm_avx2(gemm);
#endif
  gemm_baseline(gemm);
}

}  // namespace assay::reference
