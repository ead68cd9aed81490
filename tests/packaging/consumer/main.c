#include <assay/kernels.h>
#include <string.h>

/* These calls need no GPU. */
int main(void) {
  float tables[3 * 2 * 5];
  if (assay_datasketch_tables(5, 2, 1, tables) != ASSAY_OK || !(tables[0] > 0)) return 1;
  if (assay_datasketch_tables(-1, 2, 1, tables) != ASSAY_INVALID_ARGUMENT) return 1;
  return strstr(assay_last_error(), "dim") == NULL;
}
