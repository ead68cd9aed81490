#include "assay/kernels/memory.hpp"
#include "assay/kernels/minhash.hpp"
#include "harness/ops/library.hpp"
#include "reference/minhash_tables.hpp"

namespace assay::ops {
namespace {

using Tables = std::array<TensorRef, 3>;

void write_truth(const Tensor& r, const Tensor& ln_c, const Tensor& beta, std::uint64_t seed, bool philox) {
  if (!philox)
    return reference::datasketch_tables(seed, r.size(), r.data<double>(), ln_c.data<double>(), beta.data<double>());
#pragma omp parallel for
  for (std::int64_t i = 0; i < r.size(); ++i) {
    const reference::MinHashDraw<float> draw = reference::philox_draw(seed, i / r.dim(1), i % r.dim(1));
    r.set(i, draw.r);
    ln_c.set(i, draw.ln_c);
    beta.set(i, draw.beta);
  }
}

/// The library makes these tables on the host, which is timed as preparation. The timed call only copies them.
void declare_from_host(const VariantRef& variant, const Tables& tables, const kernels::MinHashTablesArgs& sizes) {
  const std::size_t count = sizes.samples * sizes.dim;
  const auto generate = ASSAY_KERNEL(datasketch_tables);
  const auto copy = ASSAY_KERNEL(copy_async);
  variant.prepare(
      [=](const Call& call) {
        std::vector<float> values(3 * count);
        throw_unless_ok(generate({.dim = sizes.dim,
                                  .samples = sizes.samples,
                                  .seed = sizes.seed,
                                  .r = values.data(),
                                  .ln_c = values.data() + count,
                                  .beta = values.data() + 2 * count}));
        throw_unless_ok(copy(call.prepared().data, values.data(), call.prepared().size, call.stream()));
      },
      [=](const Call&) { return 3 * count * sizeof(float); });
  variant.forward([=](const Call& call) {
    for (std::size_t i = 0; i < tables.size(); ++i) {
      throw_unless_ok(copy(call[tables[i]].data(), static_cast<float*>(call.prepared().data) + i * count,
                           count * sizeof(float), call.stream()));
    }
  });
}

ASSAY_OP("minhash_tables", [](OpBuilder& op) {
  op.summary("The random tables of weighted MinHash");
  op.dtypes({DType::f32});
  const Size dim = op.size("dim", 1000);
  const Size samples = op.size("samples", 32);
  const std::int64_t seed = op.integer("table_seed", 1);
  const bool philox = op.choice("generator", {"philox", "datasketch"}) == "philox";
  op.require(dim <= INT32_MAX, "dim", "must be below 2^31");
  op.require(samples <= kernels::max_minhash_samples, "samples", "must be at most 65535");
  op.require(philox || (seed >= 0 && seed <= UINT32_MAX), "table_seed", "must be from 0 to 2^32 - 1 for datasketch");
  const auto table = [&](const char* name) { return op.output(name, {samples, dim}).scale(Scale::exact); };
  const Tables tables{table("r"), table("ln_c"), table("beta")};

  op.reference([=](const Call& call) { write_truth(call[tables[0]], call[tables[1]], call[tables[2]], seed, philox); });

  const VariantRef tuned = op.variant("tuned").deterministic();
  if (!philox) return declare_from_host(tuned, tables, {dim, samples, static_cast<std::uint64_t>(seed)});
  tuned.forward(library_call(ASSAY_KERNEL(minhash_tables), [=](const Call& call) {
    return kernels::MinHashTablesArgs{.dim = dim,
                                      .samples = samples,
                                      .seed = static_cast<std::uint64_t>(seed),
                                      .r = call[tables[0]].data<float>(),
                                      .ln_c = call[tables[1]].data<float>(),
                                      .beta = call[tables[2]].data<float>()};
  }));
});

}  // namespace
}  // namespace assay::ops
