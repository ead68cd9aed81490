// Between logits and the two arcs of each cell: log-softmax on the way in, its gradient on the way out.

#include "kernels/common/vector.cuh"
#include "kernels/rna/stages.cuh"

namespace assay::kernels::rna {
namespace {

constexpr int threads = 256;
constexpr int loads_in_flight = 4;

/// The lanes that share one cell's row of logits.
struct Team {
  int lanes;
  int rank;
  std::int64_t index;
  bool in_band = false;
  int label = Lattice::invalid_label;

  __device__ Team(const Lattice& lattice, int log2_lanes)
      : lanes(1 << log2_lanes),
        rank(threadIdx.x & (lanes - 1)),
        index((std::int64_t{blockIdx.x} * threads + threadIdx.x) >> log2_lanes) {
    if (index >= lattice.cells()) return;
    const Cell cell = lattice.cell(index);
    label = lattice.label(cell.sample, cell.u);
    in_band = lattice.band(cell.sample).contains(cell.t, cell.u);
  }
};

template <class T>
int log2_team_lanes(int vocab) {
  int log2_lanes = 0;
  while ((1 << log2_lanes) < warp_lanes && (loads_in_flight * Vector<T>::width << log2_lanes) < vocab) ++log2_lanes;
  return log2_lanes;
}

__device__ float exp_below(float x, float high) { return fast_exp2((x - high) * log2_e); }

/// sum(exp(x)) as `sum * exp(high)`. `high` starts finite so that -inf entries give 0, not NaN.
struct RunningSum {
  float high = cuda::std::numeric_limits<float>::lowest();
  float sum = 0;

  __device__ void raise(float candidate) {
    const float raised = fmaxf(high, candidate);
    sum *= exp_below(high, raised);
    high = raised;
  }

  __device__ void add(float x) {
    raise(x);
    sum += exp_below(x, high);
  }

  template <class T>
  __device__ void add(const Vector<T> (&vectors)[loads_in_flight]) {
    float highest = high;
#pragma unroll
    for (const Vector<T>& vector : vectors) {
#pragma unroll
      for (const T x : vector.element) highest = fmaxf(highest, x);
    }
    raise(highest);
    float part = 0;
#pragma unroll
    for (const Vector<T>& vector : vectors) {
#pragma unroll
      for (const T x : vector.element) part += exp_below(x, high);
    }
    sum += part;
  }
};

template <class T>
__device__ void load_vectors(const T* row, const VectorSplit<T>& split, int first, int lanes,
                             Vector<T> (&vectors)[loads_in_flight]) {
#pragma unroll
  for (int k = 0; k < loads_in_flight; ++k) {
    const int i = first + k * lanes;
    vectors[k] = i < split.vectors ? Vector<T>::load(row + split.vector_offset(i)) : Vector<T>::filled(T(-infinity));
  }
}

template <class T>
__global__ void normalise_kernel(Lattice lattice, const T* logits, Arcs<float>* arcs, Normaliser* normalisers,
                                 int log2_lanes) {
  await_previous_kernel();
  const Team team(lattice, log2_lanes);
  const T* row = logits + team.index * lattice.vocab;
  RunningSum total;
  T blank_logit{};
  T label_logit(not_a_number);
  if (team.in_band) {
    if (team.rank == 0) blank_logit = row[lattice.blank];
    if (team.rank == 0 && team.label != Lattice::invalid_label) label_logit = row[team.label];
    const VectorSplit<T> split(row, lattice.vocab);
    for (int i = team.rank; i < split.vectors; i += loads_in_flight * team.lanes) {
      Vector<T> vectors[loads_in_flight];
      load_vectors(row, split, i, team.lanes, vectors);
      total.add(vectors);
    }
    for (int i = team.rank; i < split.loose; i += team.lanes) total.add(row[split.loose_offset(i)]);
  }
  total.raise(max_lanes(total.high, team.lanes));
  const float sum = sum_lanes(total.sum, team.lanes);
  if (!team.in_band || team.rank != 0) return;

  const float log_sum = sum == 0 ? 0 : logf(sum);  // A row of -inf has no way out
  arcs[team.index] = {static_cast<float>(blank_logit) - total.high - log_sum,
                      static_cast<float>(label_logit) - total.high - log_sum};
  normalisers[team.index] = {total.high, 1 / sum};
}

/// Each thread reads only the logits that it overwrites, so the gradient may take their place.
template <class T>
__global__ void gradient_kernel(Lattice lattice, const T* logits, const Normaliser* normalisers,
                                const Arcs<float>* d_arcs, T* d_logits, int log2_lanes) {
  await_previous_kernel();
  const Team team(lattice, log2_lanes);
  if (team.index >= lattice.cells()) return;
  const T* row = logits + team.index * lattice.vocab;
  T* d_row = d_logits + team.index * lattice.vocab;
  const Arcs<float> d_arc = team.in_band ? d_arcs[team.index] : Arcs<float>{0, 0};
  const Normaliser normaliser = team.in_band ? normalisers[team.index] : Normaliser{0, 0};
  if (d_arc.blank == 0 && d_arc.label == 0) {
    fill_zero(d_row, lattice.vocab, team.rank, team.lanes);
    return;
  }

  const float factor = -(d_arc.blank + d_arc.label) * normaliser.inverse_sum;
  const auto entry = [&](T logit, int symbol) {
    const float own = symbol == lattice.blank ? d_arc.blank : symbol == team.label ? d_arc.label : 0;
    return T(fmaf(factor, exp_below(logit, normaliser.high), own));
  };
  const bool aligned_alike = (reinterpret_cast<std::uintptr_t>(logits) ^ reinterpret_cast<std::uintptr_t>(d_logits)) % 16 == 0;
  const VectorSplit<T> split(row, lattice.vocab, aligned_alike);
  for (int first = team.rank; first < split.vectors; first += loads_in_flight * team.lanes) {
    Vector<T> vectors[loads_in_flight];
    load_vectors(row, split, first, team.lanes, vectors);
#pragma unroll
    for (int k = 0; k < loads_in_flight; ++k) {
      const int i = first + k * team.lanes;
      if (i >= split.vectors) break;
      const int offset = split.vector_offset(i);
#pragma unroll
      for (int e = 0; e < Vector<T>::width; ++e) vectors[k].element[e] = entry(vectors[k].element[e], offset + e);
      vectors[k].store(d_row + offset);
    }
  }
  for (int i = team.rank; i < split.loose; i += team.lanes) {
    const int symbol = split.loose_offset(i);
    d_row[symbol] = entry(row[symbol], symbol);
  }
}

}  // namespace

void normalise_logits(const Lattice& lattice, Typed<const void> logits, Arcs<float>* arcs, Normaliser* normalisers,
                      Launcher& launcher) {
  with_float_type(logits.type, [&](auto element) {
    using T = decltype(element);
    const int log2_lanes = log2_team_lanes<T>(lattice.vocab);
    launcher.launch(normalise_kernel<T>, ceil_div(lattice.cells() << log2_lanes, threads), threads, lattice,
                    static_cast<const T*>(logits.data), arcs, normalisers, log2_lanes);
  });
}

void logits_gradient(const Lattice& lattice, const void* logits, const Normaliser* normalisers,
                     const Arcs<float>* d_arcs, Typed<void> d_logits, Launcher& launcher) {
  with_float_type(d_logits.type, [&](auto element) {
    using T = decltype(element);
    const int log2_lanes = log2_team_lanes<T>(lattice.vocab);
    launcher.launch(gradient_kernel<T>, ceil_div(lattice.cells() << log2_lanes, threads), threads, lattice,
                    static_cast<const T*>(logits), normalisers, d_arcs, static_cast<T*>(d_logits.data), log2_lanes);
  });
}

}  // namespace assay::kernels::rna
