#include "assay/eigen.hpp"
#include "assay/kernels/minhash.hpp"
#include "harness/ops/library.hpp"
#include "harness/ops/minhash/matrix.hpp"
#include "reference/minhash_tables.hpp"

namespace assay::ops {
namespace {

using Draw = reference::MinHashDraw<double>;
using Entry = reference::MinHashDraw<float>;
using Entries = Eigen::Array<Entry, Eigen::Dynamic, 1>;
using Columns = Eigen::Map<const Eigen::Array<std::int32_t, 1, Eigen::Dynamic>>;

/// Eigen's own logarithm takes a denormal number for the least normal one.
template <class Weights>
Row logarithms(const Weights& weights) {
  return weights.unaryExpr([](double weight) { return std::log(weight); });
}

// The loops that take seconds at full size, compiled for wider vectors too.
#if defined(__x86_64__) && !defined(__clang__)  // Clang refuses the two attributes together
#define ASSAY_WIDEST [[gnu::flatten, gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define ASSAY_WIDEST
#endif

ASSAY_WIDEST void draw_column(std::uint64_t seed, std::uint32_t column, std::uint32_t samples, Entry* entries) {
  for (std::uint32_t sample = 0; sample < samples; ++sample)
    entries[sample] = reference::philox_draw(seed, sample, column);
}

template <float Entry::*field>
void draw_field(std::uint64_t seed, std::uint32_t sample, std::uint32_t dim, float* values) {
  for (std::uint32_t column = 0; column < dim; ++column)
    values[column] = reference::philox_draw(seed, sample, column).*field;
}

ASSAY_WIDEST void draw_sample(float Entry::*field, std::uint64_t seed, std::uint32_t sample, std::uint32_t dim,
                              float* values) {
  if (field == &Entry::r) draw_field<&Entry::r>(seed, sample, dim, values);
  if (field == &Entry::ln_c) draw_field<&Entry::ln_c>(seed, sample, dim, values);
  if (field == &Entry::beta) draw_field<&Entry::beta>(seed, sample, dim, values);
}

/// Gives all of a column's samples, for which it may use `scratch`.
using ColumnDraws = std::function<const Entry*(std::int32_t column, Entry* scratch)>;

ASSAY_WIDEST void hash_row(const reference::WeightedRow<double>& row, const ColumnDraws& draws,
                           std::span<reference::MinHash> hashes) {
  std::vector<Entry> scratch(hashes.size());
  const Entry* entries = nullptr;
  const auto draw = [&](std::int32_t column, std::int64_t sample) {
    if (sample == 0) entries = draws(column, scratch.data());
    return Draw{entries[sample].r, entries[sample].ln_c, entries[sample].beta};
  };
  reference::minhash<double>(row, draw, hashes);
}

/// What both ops share.
struct Hashing {
  SparseMatrix matrix;
  Size samples;
  TensorRef hashes;

  Hashing(OpBuilder& op, std::int64_t example_dim)
      : matrix(declare_sparse_matrix(op, example_dim)),
        samples(op.size("samples", 32)),
        hashes(op.output("hashes", {matrix.rows, samples, 2}, DType::i32)) {
    op.require(samples <= kernels::max_minhash_samples, "samples", "must be at most 65535");
  }

  void write_truth(const Call& call, const ColumnDraws& draws) const {
    const auto weights = as_row(call[matrix.weights]);
    const Columns cols(call[matrix.cols].data<std::int32_t>(), weights.size());
    const auto* offsets = call[matrix.row_ptr].data<std::int64_t>();
    auto* results = static_cast<reference::MinHash*>(call[hashes].data());
#pragma omp parallel for schedule(dynamic) if (weights.size() * samples > 1 << 15)
    for (std::int64_t row = 0; row < call[hashes].dim(0); ++row) {
      const auto entries = Eigen::seqN(offsets[row], offsets[row + 1] - offsets[row]);
      hash_row({cols(entries), logarithms(weights(entries))}, draws, std::span(results + row * samples, samples));
    }
  }

  /// `draw(call, sample, column)` gives an entry of the tables.
  template <class DrawOne>
  void allow_near_ties(DrawOne draw) const {
    hashes.near_ties([*this, draw](const Call& call, const Tensor& result, std::int64_t index) {
      const std::int64_t* offsets = call[matrix.row_ptr].data<std::int64_t>() + index / 2 / samples;
      const std::int64_t length = offsets[1] - offsets[0];
      const Eigen::Map<const Eigen::Array<float, 1, Eigen::Dynamic>> weights(
          call[matrix.weights].data<float>() + offsets[0], length);
      return reference::is_within_rounding<double>(
          {Columns(call[matrix.cols].data<std::int32_t>() + offsets[0], length), logarithms(weights.cast<double>())},
          [&](std::int32_t column) { return draw(call, index / 2 % samples, column); },
          static_cast<const reference::MinHash*>(result.data())[index / 2]);
    });
  }

  [[nodiscard]] kernels::MinHashArgs arguments(const Call& call, kernels::MinHashAlgorithm algorithm) const {
    return {.algorithm = algorithm,
            .rows = matrix.rows,
            .nnz = call[matrix.cols].size(),
            .dim = matrix.dim,
            .samples = samples,
            .weights = call[matrix.weights].data<float>(),
            .cols = call[matrix.cols].data<std::int32_t>(),
            .row_ptr = call[matrix.row_ptr].data<std::int64_t>(),
            .hashes = call[hashes].data<std::int32_t>()};
  }

  /// Pruning can skip almost all of the tables and the arithmetic, so only the matrix and the hashes must move.
  [[nodiscard]] Work least_work() const {
    return {static_cast<double>(8 * (matrix.cols.shape()[0] + matrix.rows + 1) + 4 * element_count(hashes.shape()))};
  }
};

constexpr std::array algorithms{std::pair{"tuned", kernels::MinHashAlgorithm::tuned},
                                std::pair{"simple", kernels::MinHashAlgorithm::simple}};

TensorRef table_input(OpBuilder& op, const char* name, const Dims& dims, float Entry::*field) {
  const TensorRef table = op.input(name, dims).unwidened();
  table.fill([=](const Call&, const Tensor& values, Random& random) {
    const std::int64_t seed = random.integer(0, INT64_MAX);
    const std::int64_t dim = values.dim(1);
    auto* entries = values.data<float>();
#pragma omp parallel for
    for (std::int64_t sample = 0; sample < values.dim(0); ++sample)
      draw_sample(field, seed, sample, dim, entries + sample * dim);
  });
  return table.validate([=](const Call& call) -> std::optional<BadValue> {
    const Tensor& values = call[table];
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const double value = values.at(i);
      if (!std::isfinite(value)) return BadValue{i, "must be finite"};
      if (field == &Entry::r && value <= 0) return BadValue{i, "must be positive"};
      if (field == &Entry::beta && (value < 0 || value > 1)) return BadValue{i, "must be from 0 to 1"};
    }
    return std::nullopt;
  });
}

/// [dim,samples]. As the tables are given, every entry would cost three cache misses.
Entries by_column(const Tensor& r, const Tensor& ln_c, const Tensor& beta) {
  constexpr std::int64_t band = 256;
  const std::int64_t samples = r.dim(0);
  const std::int64_t dim = r.dim(1);
  Entries entries(r.size());  // Left uninitialised, so that all cores share the page faults
#pragma omp parallel for
  for (std::int64_t first = 0; first < dim; first += band) {
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      for (std::int64_t column = first; column < std::min(first + band, dim); ++column) {
        const auto from = [&](const Tensor& table) { return static_cast<float>(table.at(sample * dim + column)); };
        entries[column * samples + sample] = {from(r), from(ln_c), from(beta)};
      }
    }
  }
  return entries;
}

ASSAY_OP("weighted_minhash", [](OpBuilder& op) {
  op.summary("Weighted MinHash of sparse rows, from tables");
  const Hashing hashing(op, 1000);
  const Dims dims{hashing.samples, hashing.matrix.dim};
  const std::int64_t dim = hashing.matrix.dim;
  const TensorRef r = table_input(op, "r", dims, &Entry::r);
  const TensorRef ln_c = table_input(op, "ln_c", dims, &Entry::ln_c);
  const TensorRef beta = table_input(op, "beta", dims, &Entry::beta);
  op.work([=](const Call&) { return hashing.least_work(); });
  hashing.allow_near_ties([=](const Call& call, std::int64_t sample, std::int32_t column) {
    return Draw{call[r].at(sample * dim + column), call[ln_c].at(sample * dim + column),
                call[beta].at(sample * dim + column)};
  });
  op.reference([=](const Call& call) {
    const std::int64_t samples = hashing.samples;
    const Entries entries = by_column(call[r], call[ln_c], call[beta]);
    hashing.write_truth(call, [samples, all = entries.data()](std::int32_t column, Entry* /*scratch*/) {
      return all + column * samples;
    });
  });
  for (const auto& variant : algorithms) {
    const auto args = [=](const Call& call) {
      kernels::MinHashArgs all = hashing.arguments(call, variant.second);
      std::tie(all.r, all.ln_c, all.beta) =
          std::tuple(call[r].data<float>(), call[ln_c].data<float>(), call[beta].data<float>());
      all.prepared = as_workspace(call.prepared());
      return all;
    };
    op.variant(variant.first)
        .prepare(library_call(ASSAY_KERNEL(minhash_prepare), args),
                 library_bytes(ASSAY_KERNEL(minhash_prepared_bytes), args))
        .forward(library_call(ASSAY_KERNEL(weighted_minhash), args))
        .workspace(library_bytes(ASSAY_KERNEL(minhash_workspace_bytes), args))
        .deterministic();
  }
});

ASSAY_OP("weighted_minhash_seeded", [](OpBuilder& op) {
  op.summary("Weighted MinHash of sparse rows, with the philox tables computed on the way");
  const Hashing hashing(op, op.given("cols") ? INT32_MAX : 12'000'000);
  const std::int64_t seed = op.integer("table_seed", 1);
  const auto draw = [=](const Call&, std::int64_t sample, std::int32_t column) {
    const Entry entry = reference::philox_draw(seed, sample, column);
    return Draw{entry.r, entry.ln_c, entry.beta};
  };
  op.work([=](const Call&) { return hashing.least_work(); });
  hashing.allow_near_ties(draw);
  op.reference([=](const Call& call) {
    hashing.write_truth(call, [&](std::int32_t column, Entry* scratch) {
      draw_column(seed, column, hashing.samples, scratch);
      return scratch;
    });
  });
  for (const auto& variant : algorithms) {
    const auto args = [=](const Call& call) {
      kernels::MinHashArgs all = hashing.arguments(call, variant.second);
      all.seed = seed;
      return all;
    };
    op.variant(variant.first)
        .forward(library_call(ASSAY_KERNEL(weighted_minhash_seeded), args))
        .workspace(library_bytes(ASSAY_KERNEL(minhash_workspace_bytes), args))
        .deterministic();
  }
});

}  // namespace
}  // namespace assay::ops
