// The definitions, a thread for each result.

#include "kernels/minhash/philox_tables.cuh"

namespace assay::kernels::minhash {
namespace {

constexpr int threads = 128;

__global__ void tables_kernel(MinHashTablesArgs args) {
  grid_dependency_sync();
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (index >= args.samples * args.dim) return;
  const Draw draw = PhiloxTables{args.seed}.draw(index / args.dim, index % args.dim);
  args.r[index] = draw.r;
  args.ln_c[index] = draw.ln_c;
  args.beta[index] = draw.beta;
}

template <class Tables>
__global__ void simple_kernel(Matrix matrix, Tables tables) {
  grid_dependency_sync();
  const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  const std::int64_t row = index / matrix.samples;
  const int sample = index % matrix.samples;
  if (row >= matrix.rows) return;
  const Range range = matrix.range(row);
  Pick best = Pick::none();
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const Entry entry = matrix.entry(i, range.end);
    if (entry.weight == 0) continue;
    const Pick pick = Pick::of(tables.draw(sample, entry.column), entry.column, logf(entry.weight));
    if (pick.beats(best)) best = pick;
  }
  matrix.write(row, sample, best);
}

}  // namespace

void write_philox_tables(const MinHashTablesArgs& args, Launcher& launcher) {
  launcher.launch(tables_kernel, ceil_div(args.samples * args.dim, threads), threads, args);
}

void hash_simply(const MinHashArgs& args, bool seeded, Launcher& launcher) {
  const Matrix matrix = Matrix::of(args);
  const std::int64_t blocks = ceil_div(args.rows * args.samples, threads);
  if (seeded) return launcher.launch(simple_kernel<PhiloxTables>, blocks, threads, matrix, PhiloxTables{args.seed});
  launcher.launch(simple_kernel<PlainTables>, blocks, threads, matrix,
                  PlainTables{args.r, args.ln_c, args.beta, matrix.dim});
}

}  // namespace assay::kernels::minhash
