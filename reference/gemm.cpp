#include "reference/gemm.hpp"

#include <Eigen/Core>

#ifndef ASSAY_GEMM
#define ASSAY_GEMM gemm_baseline
#endif

namespace assay::reference {

void ASSAY_GEMM(const Gemm& gemm) {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Operand = Eigen::Map<const Rows, 0, Eigen::OuterStride<>>;
  Eigen::Map<Rows, 0, Eigen::OuterStride<>> c(gemm.c, gemm.m, gemm.n, gemm.c_stride);
  c.noalias() = Operand(gemm.a, gemm.m, gemm.k, gemm.a_stride) * Operand(gemm.b, gemm.k, gemm.n, gemm.b_stride);
}

}  // namespace assay::reference
