// NumPy's legacy RandomState, as far as datasketch uses it. Its stream is serial, so this runs on the host.

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "kernels/minhash/sizes.hpp"

namespace assay::kernels {
namespace {

class RandomState {
 public:
  explicit RandomState(std::uint32_t seed) : twister_(seed) {}

  double uniform() {
    const std::uint64_t high = twister_() >> 5;
    return static_cast<double>(high << 26 | twister_() >> 6) * 0x1p-53;
  }

  /// Marsaglia and Tsang's method, for a shape of 2.
  double gamma() {
    constexpr double d = 2 - 1.0 / 3;
    const double c = 1 / std::sqrt(9 * d);
    while (true) {
      const double x = normal();
      const double root = 1 + c * x;
      if (root <= 0) continue;
      const double v = root * root * root;
      const double u = uniform();
      if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v))) return d * v;
    }
  }

 private:
  /// The polar method, which keeps its first value for the next call.
  double normal() {
    if (const std::optional<double> kept = std::exchange(spare_, std::nullopt)) return *kept;
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare_ = scale * x;
      return scale * y;
    }
  }

  std::mt19937 twister_;
  std::optional<double> spare_;
};

}  // namespace

Status datasketch_tables(const MinHashTablesArgs& args) {
  const char* fault = args.seed > UINT32_MAX ? "seed must be below 2^32" : minhash::tables_fault(args);
  if (fault) return {Status::Code::invalid_argument, "datasketch_tables", fault};
  RandomState random(static_cast<std::uint32_t>(args.seed));
  const std::int64_t count = args.samples * args.dim;
  std::generate_n(args.r, count, [&] { return static_cast<float>(random.gamma()); });
  std::generate_n(args.ln_c, count, [&] { return static_cast<float>(std::log(random.gamma())); });
  std::generate_n(args.beta, count, [&] { return static_cast<float>(random.uniform()); });
  return {};
}

}  // namespace assay::kernels
