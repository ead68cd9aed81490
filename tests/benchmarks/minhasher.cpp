// Times the MinHasher from ordinary host memory to ordinary host memory, which `assay run` can't express.

#include "assay/kernels/minhasher.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <random>

namespace {

void host_to_host(benchmark::State& state) {
  constexpr std::int64_t rows = 100'000;
  constexpr std::int64_t row_nnz = 256;
  constexpr int dim = 16'384;
  constexpr int samples = 128;
  std::mt19937 random(1);
  std::lognormal_distribution<float> weight;
  std::vector<float> weights(rows * row_nnz);
  std::vector<std::int32_t> cols(weights.size());
  std::vector<std::int64_t> row_ptr(rows + 1);
  std::vector<std::int32_t> hashes(2 * rows * samples);
  std::ranges::generate(weights, [&] { return weight(random); });
  std::ranges::generate(cols, [&] { return random() % dim; });
  std::ranges::generate(row_ptr, [offset = -row_nnz]() mutable { return offset += row_nnz; });

  assay::kernels::MinHashTables tables;
  assay::kernels::MinHasher hasher;
  assay::kernels::Status status = tables.generate_philox(dim, samples, 1);
  if (status.ok()) status = hasher.create(tables, {.lanes_per_device = static_cast<int>(state.range(0))});
  while (status.ok() && state.KeepRunning()) {
    status = hasher.hash({rows, rows * row_nnz, weights.data(), cols.data(), row_ptr.data()}, hashes.data());
  }
  if (!status.ok()) state.SkipWithError(status.message().c_str());
}

BENCHMARK(host_to_host)->ArgName("lanes")->Arg(2)->Arg(8)->Iterations(30)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
