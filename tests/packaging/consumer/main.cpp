#include <assay/assay.hpp>

#ifdef WITH_KERNELS
#include <assay/kernels/rna.hpp>
#endif

int main() {
#ifdef WITH_KERNELS
  assay::kernels::RnaArgs empty_batch;
  empty_batch.vocab = 2;
  if (!rna_loss_fused(empty_batch, {}, nullptr).ok()) return 1;
#endif
  return assay::element_count({2, 3}) == 6 ? 0 : 1;
}
