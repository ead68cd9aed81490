#pragma once

#include <cstdint>

#include "assay/kernels/rna.hpp"
#include "kernels/common/math.cuh"

namespace assay::kernels::rna {

/// A call of either loss.
struct Loss : RnaArgs {
  bool labels_take_frames;  ///< False in RNN-T
};

// A path takes a step with each symbol. In RNA a step is a frame. In RNN-T the cell (t, u) is left at step t + u, so
// its lattice is a sheared RNA lattice of `frames + labels` steps, and the same recursions serve both. That lattice
// also has cells past the last frame, whose arcs are closed with -inf.

/// The cells (step t, labels emitted u) of one sample that lie on a complete path.
struct Band {
  int steps;
  int labels;
  bool valid;

  /// How many blanks each path emits; negative when there is no path.
  __device__ int blanks() const { return valid ? steps - labels : -1; }
  __device__ bool contains(int t, int u) const { return t < steps && u <= labels && u <= t && t - u <= blanks(); }
  __device__ int lowest(int t) const { return max(0, t - blanks()); }
  __device__ int highest(int t) const { return min(t, labels); }
};

inline constexpr int invalid_label = -1;

struct Cell {
  int sample;
  int t;
  int u;
};

/// What the passes over the scores need to know of a cell.
struct Place {
  std::int64_t arcs = 0;  ///< Its `step_index`
  int label = invalid_label;
  bool in_band = false;
  bool must_emit_label = false;  ///< In RNN-T's last frame, a blank would end the path too soon
};

/// The sizes and integer tensors of a call, as kernels see them.
struct Lattice {
  int batch;
  int max_frames;
  int positions;  ///< U
  int vocab;
  int blank;
  bool labels_take_frames;
  const std::int32_t* labels;  ///< Null for gathered scores, where the next label is always symbol 1
  const std::int32_t* frame_lengths;
  const std::int32_t* label_lengths;

  static Lattice of(const Loss& args) {
    const Lattice lattice{.batch = static_cast<int>(args.batch),
                          .max_frames = static_cast<int>(args.max_frames),
                          .positions = static_cast<int>(args.max_labels) + 1,
                          .vocab = static_cast<int>(args.vocab),
                          .blank = static_cast<int>(args.blank),
                          .labels_take_frames = args.labels_take_frames,
                          .labels = args.labels,
                          .frame_lengths = args.frame_lengths,
                          .label_lengths = args.label_lengths};
    return args.kind == RnaScores::gathered ? lattice.gathered() : lattice;
  }

  /// The same lattice over scores that hold only (blank, next label).
  Lattice gathered() const {
    Lattice pairs = *this;
    pairs.vocab = 2;
    pairs.blank = 0;
    pairs.labels = nullptr;
    return pairs;
  }

  __host__ __device__ std::int64_t cells() const { return std::int64_t{batch} * max_frames * positions; }

  int max_steps() const { return labels_take_frames ? max_frames : max_frames + positions - 1; }
  __host__ __device__ int arc_rows() const {
    return labels_take_frames ? max_frames : max_frames + (positions < warp_lanes ? positions : warp_lanes);
  }

  __device__ std::int64_t index(int sample, int t, int u) const {
    return (std::int64_t{sample} * max_frames + t) * positions + u;
  }

  /// Into an array [N,arc_rows,U], where a warp finds a step's cells side by side. In RNA that is the scores' layout.
  /// In RNN-T the shear starts afresh with each warp's positions, so that the array doesn't grow with U squared.
  __device__ std::int64_t step_index(int sample, int step, int u) const {
    const int row = labels_take_frames ? step : step - (u & -warp_lanes);
    return (std::int64_t{sample} * arc_rows() + row) * positions + u;
  }

  __device__ int step_of(Cell cell) const { return labels_take_frames ? cell.t : cell.t + cell.u; }
  __device__ Cell cell_at(int sample, int step, int u) const {
    return {sample, labels_take_frames ? step : step - u, u};
  }

  __device__ Cell cell(std::int64_t index) const {
    const std::int64_t frame = index / positions;
    const std::int64_t sample = frame / max_frames;
    return {static_cast<int>(sample), static_cast<int>(frame - sample * max_frames),
            static_cast<int>(index - frame * positions)};
  }

  __device__ Band band(int sample) const {
    const int frames = frame_lengths[sample];
    const int count = label_lengths[sample];
    const bool valid = frames >= 0 && frames <= max_frames && count >= 0 && count < positions;
    if (!valid) return {0, 0, false};
    return {labels_take_frames || frames == 0 ? frames : frames + count, count, true};
  }

  /// The symbol that leaves position u, or `invalid_label`.
  __device__ int label(int sample, int u) const {
    if (u >= positions - 1) return invalid_label;
    const int symbol = labels ? labels[std::int64_t{sample} * (positions - 1) + u] : 1;
    return symbol >= 0 && symbol < vocab && symbol != blank ? symbol : invalid_label;
  }

  __device__ Place place(Cell cell) const {
    const Band own = band(cell.sample);
    const int frames = labels_take_frames ? own.steps : own.blanks();
    return {step_index(cell.sample, step_of(cell), cell.u), label(cell.sample, cell.u),
            cell.t < frames && own.contains(step_of(cell), cell.u),
            !labels_take_frames && cell.t == frames - 1 && cell.u < own.labels};
  }
};

}  // namespace assay::kernels::rna
