#pragma once

#include <cstdint>

#include "assay/kernels/rna.hpp"
#include "kernels/common/math.cuh"

namespace assay::kernels::rna {

/// The cells (frame t, labels emitted u) of one sample that lie on a complete path.
struct Band {
  int frames;
  int labels;
  bool valid;

  /// How many blanks each path emits; negative when there is no path.
  __device__ int blanks() const { return valid ? frames - labels : -1; }
  __device__ bool contains(int t, int u) const { return t < frames && u <= labels && u <= t && t - u <= blanks(); }
  __device__ int lowest(int t) const { return max(0, t - blanks()); }
  __device__ int highest(int t) const { return min(t, labels); }
};

struct Cell {
  int sample;
  int t;
  int u;
};

/// The sizes and integer tensors of a call, as kernels see them.
struct Lattice {
  int batch;
  int max_frames;
  int positions;  ///< U
  int vocab;
  int blank;
  const std::int32_t* labels;  ///< Null for gathered scores, where the next label is always symbol 1
  const std::int32_t* frame_lengths;
  const std::int32_t* label_lengths;

  static constexpr int invalid_label = -1;

  static Lattice of(const RnaArgs& args) {
    const Lattice lattice{.batch = static_cast<int>(args.batch),
                          .max_frames = static_cast<int>(args.max_frames),
                          .positions = static_cast<int>(args.max_labels) + 1,
                          .vocab = static_cast<int>(args.vocab),
                          .blank = static_cast<int>(args.blank),
                          .labels = args.labels,
                          .frame_lengths = args.frame_lengths,
                          .label_lengths = args.label_lengths};
    return args.kind == RnaScores::gathered ? lattice.gathered() : lattice;
  }

  /// The same lattice over scores that hold only (blank, next label).
  Lattice gathered() const {
    return {.batch = batch,
            .max_frames = max_frames,
            .positions = positions,
            .vocab = 2,
            .blank = 0,
            .labels = nullptr,
            .frame_lengths = frame_lengths,
            .label_lengths = label_lengths};
  }

  __host__ __device__ std::int64_t cells() const { return std::int64_t{batch} * max_frames * positions; }

  __device__ std::int64_t index(int sample, int t, int u) const {
    return (std::int64_t{sample} * max_frames + t) * positions + u;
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
    return valid ? Band{frames, count, true} : Band{0, 0, false};
  }

  /// The symbol that leaves position u, or `invalid_label`.
  __device__ int label(int sample, int u) const {
    if (u >= positions - 1) return invalid_label;
    const int symbol = labels ? labels[std::int64_t{sample} * (positions - 1) + u] : 1;
    return symbol >= 0 && symbol < vocab && symbol != blank ? symbol : invalid_label;
  }
};

}  // namespace assay::kernels::rna
