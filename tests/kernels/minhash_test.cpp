#include "assay/kernels/minhasher.hpp"
#include "assay/op.hpp"
#include "harness/data/tensor_source.hpp"
#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

using kernels::MinHasher;
using kernels::MinHashTables;

struct OwnedCsr {
  std::vector<float> weights;
  std::vector<std::int32_t> cols;
  std::vector<std::int64_t> row_ptr{0};

  [[nodiscard]] kernels::HostCsr view() const {
    return {std::ssize(row_ptr) - 1, std::ssize(cols), weights.data(), cols.data(), row_ptr.data()};
  }
};

/// Long rows repeat columns, and one weight in ten is zero.
OwnedCsr rows_of(const std::vector<int>& lengths, int dim) {
  Random random(1);
  OwnedCsr matrix;
  for (const int length : lengths) {
    for (int i = 0; i < length; ++i) {
      matrix.cols.push_back(static_cast<std::int32_t>(random.integer(0, dim - 1)));
      matrix.weights.push_back(random.uniform() < 0.1 ? 0 : static_cast<float>(std::exp(random.normal())));
    }
    matrix.row_ptr.push_back(std::ssize(matrix.cols));
  }
  return matrix;
}

std::vector<std::int32_t> hashes_of(MinHasher& hasher, const OwnedCsr& matrix, std::int64_t samples) {
  std::vector<std::int32_t> hashes(2 * matrix.view().rows * samples, 12345);
  must(hasher.hash(matrix.view(), hashes.data()));
  return hashes;
}

class MinHashLibrary : public OnStream {
 protected:
  static constexpr int dim = 3000;
  static constexpr int samples = 131;

  std::vector<std::int32_t> on_device(const OwnedCsr& matrix, kernels::MinHashAlgorithm algorithm) {
    const std::vector<std::int32_t> blank(2 * matrix.view().rows * samples);
    const kernels::MinHashArgs args{.algorithm = algorithm,
                                    .rows = matrix.view().rows,
                                    .nnz = matrix.view().nnz,
                                    .dim = dim,
                                    .samples = samples,
                                    .weights = upload(matrix.weights),
                                    .cols = upload(matrix.cols),
                                    .row_ptr = upload(matrix.row_ptr),
                                    .hashes = upload(blank),
                                    .seed = 9};
    must(weighted_minhash_seeded(args, scratch(minhash_workspace_bytes(args)), context.stream()));
    return download(args.hashes, blank.size());
  }
};

TEST_F(MinHashLibrary, TablesSeedsChunksAndShardsAllGiveTheSameHashes) {
  MinHashTables tables;
  must(tables.generate_philox(dim, samples, 9));
  for (const OwnedCsr& matrix : {rows_of({0, 5, 9000, 0, 0, 1, 700, 1025, 2, 3, 40, 0}, dim), rows_of({70}, dim),
                                 rows_of({0, 0}, dim), rows_of({}, dim)}) {
    const std::vector<std::int32_t> expected = on_device(matrix, kernels::MinHashAlgorithm::simple);
    for (const kernels::MinHasherOptions& options :
         {kernels::MinHasherOptions(), {{0, 0}, 2, 1}, {{0, 0, 0}, 1, 2000}}) {
      MinHasher hasher;
      must(hasher.create(tables, options));
      EXPECT_EQ(hashes_of(hasher, matrix, samples), expected);
      must(hasher.create_seeded(dim, samples, 9, options));
      EXPECT_EQ(hashes_of(hasher, matrix, samples), expected);
    }
  }
}

TEST_F(MinHashLibrary, TheShareOfEqualHashesEstimatesWeightedJaccardSimilarity) {
  constexpr int many = 65'521;
  MinHasher hasher;
  must(hasher.create_seeded(INT32_MAX, many, 3, {{0}, 1}));
  Random random(2);
  for (const double spread : {0.1, 1.0, 4.0}) {
    OwnedCsr pair{std::vector<float>(200), std::vector<std::int32_t>(200), {0, 100, 200}};
    double least = 0;
    double most = 0;
    for (int i = 0; i < 100; ++i) {
      pair.cols[i] = pair.cols[100 + i] = 20'000'000 * i;
      const float first = pair.weights[i] = static_cast<float>(std::exp(random.normal()));
      const float second = pair.weights[100 + i] =
          i % 10 == 0 ? 0 : first * static_cast<float>(std::exp(spread * random.normal()));
      least += std::min(first, second);
      most += std::max(first, second);
    }
    const std::vector<std::int32_t> hashes = hashes_of(hasher, pair, many);
    double equal = 0;
    for (int i = 0; i < 2 * many; i += 2)
      equal += hashes[i] == hashes[2 * many + i] && hashes[i + 1] == hashes[2 * many + i + 1];
    const double truth = least / most;
    EXPECT_NEAR(equal / many, truth, 3.29 * std::sqrt(truth * (1 - truth) / many));  // The 99.9% interval
  }
}

TEST_F(MinHashLibrary, TheHasherRefusesBadDataByRowAndTheKernelsSkipIt) {
  MinHasher hasher;
  must(hasher.create_seeded(dim, samples, 9, {{0, 0}, 2, 1}));
  const OwnedCsr good = rows_of({10, 0, 10, 2000, 10}, dim);
  std::vector<std::int32_t> hashes(std::size_t{10} * samples);
  const auto refusal = [&](const OwnedCsr& matrix) {
    const std::string cause = hasher.hash(matrix.view(), hashes.data()).cause();
    return cause + " in " + std::to_string(hasher.refused_row());
  };
  OwnedCsr bad = good;
  OwnedCsr skipped = good;
  bad.weights[2025] = NAN;
  EXPECT_EQ(refusal(bad), "a weight is negative or not finite in 4");
  bad.cols[1500] = dim;
  EXPECT_EQ(refusal(bad), "a column is outside [0, dim) in 3");
  bad.weights[10] = -1;
  EXPECT_EQ(refusal(bad), "a weight is negative or not finite in 2");
  for (const int i : {2025, 1500, 10}) skipped.weights[i] = 0;
  EXPECT_EQ(on_device(bad, kernels::MinHashAlgorithm::tuned), hashes_of(hasher, skipped, samples));
  bad.row_ptr = {0, 10, 5, -7, INT64_MAX, 2030};
  EXPECT_EQ(refusal(bad), "row_ptr decreases in 1");
  EXPECT_NO_THROW(on_device(bad, kernels::MinHashAlgorithm::tuned));
}

using MinHashFiles = Sandbox;

TEST_F(MinHashFiles, TablesAreKeptAsAnArrayThatOthersCanRead) {
  MinHashTables tables;
  MinHashTables again;
  must(tables.generate_datasketch(7, 5, 1));
  must(tables.save(path("tables.npy")));
  must(again.load(path("tables.npy")));
  EXPECT_EQ(again.values, tables.values);
  EXPECT_EQ(TensorSource::in_file("tables.npy", path("")).shape, (Shape{3, 5, 7}));
  write("short.npy", read("tables.npy").substr(0, 200));
  EXPECT_THAT(again.load(path("short.npy")).message(), HasSubstr("truncated"));
  EXPECT_EQ(again.values, tables.values);
}

TEST_F(MinHashFiles, AMatrixThatSciPySavedIsHashedAsItIs) {
  const auto from = [this](const std::string& name) {
    write("m.npz", read_file(installed("share/assay/corpus/tensor_file/" + name)));
    return run(
        R"({"op": "weighted_minhash_seeded", "inputs": {"weights": "m.npz:data", "cols": "m.npz:indices", "row_ptr": "m.npz:indptr"}})");
  };
  EXPECT_THAT(from("good-csr.npz"), ExitsSaying(0, "rows=3"));
  EXPECT_THAT(from("csc.npz"), ExitsSaying(2, "not in CSR format"));
}

TEST_F(MinHashFiles, ConfigsWithBadMatricesAreRefusedByRow) {
  const auto with = [this](const std::string& row_ptr, const std::string& cols, const std::string& weights) {
    return run(R"({"op": "weighted_minhash", "inputs": {"row_ptr": )" + row_ptr + R"(, "cols": )" + cols +
               R"(, "weights": )" + weights + "}}");
  };
  EXPECT_THAT(with("[0, 2, 1, 2]", "[1, 2]", "1"), ExitsSaying(2, "row 1 starts at 2"));
  EXPECT_THAT(with("[0, 1, 1, 2]", "[1, 1000]", "1"), ExitsSaying(2, "from 0 to 999 (in row 2)"));
  EXPECT_THAT(with("[0, 1, 2]", "[1, 2]", "[-1, 1]"), ExitsSaying(2, "(in row 0)"));
  EXPECT_THAT(with("[0, 1, 2]", "[1, 2]", R"([1, "nan"])"), ExitsSaying(2, "(in row 1)"));
}

}  // namespace
}  // namespace assay::test
