// The loss as the paper states it: both recursions in double over the whole lattice, then one thread per gradient
// entry.

#include "kernels/common/arena.hpp"
#include "kernels/rna/algorithm.cuh"
#include "kernels/rna/lattice.cuh"

namespace assay::kernels::rna {
namespace {

constexpr int threads = 256;
constexpr double log_zero = -cuda::std::numeric_limits<double>::infinity();

struct Tables {
  double* alpha;     ///< [N,T+1,U]: log-probability of reaching a cell
  double* beta;      ///< [N,T+1,U]: log-probability of finishing from it
  double* log_sums;  ///< [N,T,U]: the log-softmax's denominators; null unless the scores are logits

  static Tables in(Arena& arena, const Loss& args) {
    const std::int64_t size = args.batch * (args.max_frames + 1) * (args.max_labels + 1);
    return {arena.take<double>(size), arena.take<double>(size),
            args.kind == RnaScores::logits ? arena.take<double>(size) : nullptr};
  }
};

template <class T>
struct ScoredLattice {
  Lattice lattice;
  Tables tables;
  const T* scores;

  __device__ std::int64_t node(int sample, int step, int u) const {
    return (std::int64_t{sample} * (lattice.max_frames + 1) + lattice.cell_at(sample, step, u).t) * lattice.positions +
           u;
  }

  __device__ double log_prob(Cell at, int symbol) const {
    if (symbol == invalid_label) return not_a_number;
    const std::int64_t cell = lattice.index(at.sample, at.t, at.u);
    const double score = static_cast<float>(scores[cell * lattice.vocab + symbol]);
    return tables.log_sums && tables.log_sums[cell] != log_zero ? score - tables.log_sums[cell] : score;
  }

  // From here on, t counts steps.

  __device__ double blank_arc(int sample, int t, int u) const {
    const Cell cell = lattice.cell_at(sample, t, u);
    const Place place = lattice.place(cell);
    return place.in_band && !place.must_emit_label ? log_prob(cell, lattice.blank) : log_zero;
  }

  __device__ double label_arc(int sample, int t, int u) const {
    const Cell cell = lattice.cell_at(sample, t, u);
    const Place place = lattice.place(cell);
    return place.in_band ? log_prob(cell, place.label) : log_zero;
  }

  /// Log-probability of emitting blank at a cell of the band, then finishing.
  __device__ double finish_by_blank(Band band, int sample, int t, int u) const {
    if (t - u == band.blanks()) return log_zero;
    return blank_arc(sample, t, u) + tables.beta[node(sample, t + 1, u)];
  }

  __device__ double finish_by_label(Band band, int sample, int t, int u) const {
    if (u == band.labels) return log_zero;
    return label_arc(sample, t, u) + tables.beta[node(sample, t + 1, u + 1)];
  }
};

__device__ double log_add(double a, double b) {
  const double high = a > b ? a : b;
  return a == log_zero && b == log_zero ? log_zero : high + log(exp(a - high) + exp(b - high));
}

/// One warp per cell.
template <class T>
__global__ void log_sums(ScoredLattice<T> scored) {
  grid_dependency_sync();
  const Lattice& lattice = scored.lattice;
  const std::int64_t index = (std::int64_t{blockIdx.x} * threads + threadIdx.x) / warp_lanes;
  if (index >= lattice.cells()) return;
  if (!lattice.place(lattice.cell(index)).in_band) return;

  const T* row = scored.scores + index * lattice.vocab;
  const int lane = threadIdx.x % warp_lanes;
  float high = cuda::std::numeric_limits<float>::lowest();
  for (int v = lane; v < lattice.vocab; v += warp_lanes) high = fmaxf(high, row[v]);
  high = max_lanes(high);
  double sum = 0;
  for (int v = lane; v < lattice.vocab; v += warp_lanes) sum += expf(static_cast<float>(row[v]) - high);
  sum = sum_lanes(sum);
  if (lane == 0) scored.tables.log_sums[index] = high + log(sum);
}

template <class T>
__device__ double forward_recursion(const ScoredLattice<T>& scored, Band band, int sample) {
  const auto alpha = [&](int t, int u) -> double& { return scored.tables.alpha[scored.node(sample, t, u)]; };
  if (threadIdx.x == 0) alpha(0, 0) = 0;
  __syncthreads();
  for (int t = 0; t < band.steps; ++t) {
    for (int u = band.lowest(t + 1) + threadIdx.x; u <= band.highest(t + 1); u += threads) {
      const double stay = u <= t ? alpha(t, u) + scored.blank_arc(sample, t, u) : log_zero;
      const double move = u > 0 ? alpha(t, u - 1) + scored.label_arc(sample, t, u - 1) : log_zero;
      alpha(t + 1, u) = log_add(stay, move);
    }
    __syncthreads();
  }
  return alpha(band.steps, band.labels);
}

template <class T>
__device__ double backward_recursion(const ScoredLattice<T>& scored, Band band, int sample) {
  double* beta = scored.tables.beta;
  if (threadIdx.x == 0) beta[scored.node(sample, band.steps, band.labels)] = 0;
  __syncthreads();
  for (int t = band.steps - 1; t >= 0; --t) {
    for (int u = band.lowest(t) + threadIdx.x; u <= band.highest(t); u += threads) {
      beta[scored.node(sample, t, u)] =
          log_add(scored.finish_by_blank(band, sample, t, u), scored.finish_by_label(band, sample, t, u));
    }
    __syncthreads();
  }
  return beta[scored.node(sample, 0, 0)];
}

/// One block per sample and direction.
template <class T>
__global__ void recursions(ScoredLattice<T> scored, float* costs, float* backward_costs) {
  grid_dependency_sync();
  const int sample = blockIdx.x / 2;
  const bool forward = blockIdx.x % 2 == 0;
  const Band band = scored.lattice.band(sample);
  double likelihood = band.valid ? log_zero : not_a_number;
  if (band.blanks() >= 0) {
    likelihood = forward ? forward_recursion(scored, band, sample) : backward_recursion(scored, band, sample);
  }
  float* result = forward ? costs : backward_costs;
  if (result && threadIdx.x == 0) result[sample] = static_cast<float>(0.0 - likelihood);
}

template <class T>
__device__ double gradient_entry(const ScoredLattice<T>& scored, Cell cell, int symbol) {
  if (!scored.lattice.place(cell).in_band) return 0;
  const int sample = cell.sample;
  const int t = scored.lattice.step_of(cell);
  const int u = cell.u;
  const Band band = scored.lattice.band(sample);
  const double likelihood = scored.tables.beta[scored.node(sample, 0, 0)];
  if (!isfinite(likelihood)) return 0;

  const std::int64_t node = scored.node(sample, t, u);
  const double reach = scored.tables.alpha[node] - likelihood;
  double gradient = 0;
  if (scored.tables.log_sums) gradient = exp(reach + scored.tables.beta[node] + scored.log_prob(cell, symbol));
  if (symbol == scored.lattice.blank) gradient -= exp(reach + scored.finish_by_blank(band, sample, t, u));
  if (symbol == scored.lattice.label(sample, u)) gradient -= exp(reach + scored.finish_by_label(band, sample, t, u));
  return gradient;
}

/// Each thread reads only the score that it overwrites, so the gradient may take the scores' place.
template <class T>
__global__ void gradient(ScoredLattice<T> scored, const float* d_costs, T* d_scores) {
  grid_dependency_sync();
  const Lattice& lattice = scored.lattice;
  const std::int64_t entry = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (entry >= lattice.cells() * lattice.vocab) return;
  const Cell cell = lattice.cell(entry / lattice.vocab);
  const double value = gradient_entry(scored, cell, static_cast<int>(entry % lattice.vocab));
  d_scores[entry] = T(static_cast<float>(value != 0 && d_costs ? value * d_costs[cell.sample] : value));
}

template <class T>
void run_typed(const Loss& args, Halves halves, Tables tables, Launcher& launcher) {
  const ScoredLattice<T> scored{Lattice::of(args), tables, static_cast<const T*>(args.scores)};
  const std::int64_t cells = scored.lattice.cells();
  if (halves.forward) {
    if (tables.log_sums) launcher.launch(log_sums<T>, ceil_div(cells * warp_lanes, threads), threads, scored);
    launcher.launch(recursions<T>, 2 * args.batch, threads, scored, args.costs, args.backward_costs);
  }
  if (halves.backward) {
    launcher.launch(gradient<T>, ceil_div(cells * scored.lattice.vocab, threads), threads, scored, args.d_costs,
                    static_cast<T*>(args.d_scores));
  }
}

void run(const Loss& args, Halves halves, void* saved, void* /*scratch*/, Launcher& launcher) {
  Arena arena(saved);
  const Tables tables = Tables::in(arena, args);
  with_float_type(args.type, [&](auto element) { run_typed<decltype(element)>(args, halves, tables, launcher); });
}

std::size_t saved_bytes(const Loss& args) {
  Arena arena;
  Tables::in(arena, args);
  return arena.used();
}

std::size_t scratch_bytes(const Loss& /*args*/) { return 0; }

}  // namespace

Algorithm simple_algorithm() { return {saved_bytes, scratch_bytes, run}; }

}  // namespace assay::kernels::rna
