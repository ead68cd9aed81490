#pragma once

// Every number in the model of rounding that was chosen and not derived, with its reason. docs/bounds.md explains the
// model. A "rounding" is the unit roundoff of the arithmetic in question, and a "deviation" is the root mean square of
// an element's change when the reference runs with rounding jitter. nvcc reads this file as C++17.

#include <cstdint>

namespace assay::model {

inline constexpr double f32_roundoff = 0x1p-24;

// The bound of one element

/// In deviations. Of 2^31 normal errors the largest is 6.3, and the rest is for a deviation that is measured too low.
inline constexpr double margin = 8;
/// The most that an f32 sum is allowed, so that a change of 0.1% stays visible in sums of any length.
inline constexpr double max_sum_growth = 0x1p-11;
/// Room for the library functions of an element-wise formula, whose errors grow with their arguments. Less is needed
/// where each step is seen, and gets its own jitter.
inline constexpr std::int64_t elementwise_terms = 1024, least_traced_terms = 64;
/// Truncating tensor cores never get more than this, since no library leaves sums that long in them.
inline constexpr double max_truncation = 0x1p-8;
/// The deviation of one addition in a narrow accumulator, in roundings of the finished sum. Partial sums are smaller.
inline constexpr double accumulator_deviation = 0.3;
/// FP8 tensor cores truncate each product, and the sum after each 32, to about this step of their own accumulator.
/// On Hopper, 4,096 positive terms lose 6.6%, which is half of what it allows.
inline constexpr double fp8_sum_step = 0x1p-14, fp8_sum_group = 32;

// Measuring deviations

/// With six runs an element's deviation is good to a third, and that of its row to a few percent.
inline constexpr int perturbed_runs = 6;
/// An element gets at least its row's deviation. Shorter rows than this are pooled with their neighbours.
inline constexpr std::int64_t least_pool = 32;
/// One element counts for at most this many of the others in a longer row, where a narrow arithmetic is measured. Else
/// the target in a cross-entropy's gradient would give each word of a vocabulary more room than its own size.
inline constexpr std::int64_t max_peak_weight = 1024;
/// An element gets at least this share of the whole tensor's too, in case its terms and their jitter cancel exactly.
inline constexpr double share_of_whole = 0.25;
/// A kernel may get a recurrence's gradient as a running sum of differences. That carries each step's roundings, about
/// this many, to every element, also to one whose truth is 0.
inline constexpr double terms_per_step = 4;
/// A library function, such as a fast exponential, is good to about this many roundings.
inline constexpr double library_roundings = 4;
/// Of which this many are the same for all its calls, and so add up along a recurrence instead of cancelling.
inline constexpr double shared_roundings = 2;
/// A formula whose steps aren't seen gets more for its inner sums, up to this.
inline constexpr double max_unseen_roundings = 32;
/// The deviation that one rounding to nearest has, and that of the last steps of a formula, in roundings.
inline constexpr double one_rounding = 0.45, last_steps = 0.6;
/// Jitter of this many roundings, in both directions, flips every choice that rounding could flip.
inline constexpr double flipping_roundings = 4;
inline constexpr int flipping_runs = 2 * perturbed_runs;
/// A flip counts as this many deviations, so that the bound covers the whole jump.
inline constexpr double flip_deviations = margin - 1;
/// With a deviation above this share of a gradient, a few runs don't show how far it can go: weights that a kernel
/// recomputes from a rounded logarithm no longer even sum to 1.
inline constexpr double chaotic_share = 0.25;

// Awkward data, on which even f32 arithmetic loses more than its sums do

/// A mean of this many standard deviations costs a variance 5 bits.
inline constexpr double offset_deviations = 32;
/// Plain f16 data has a few subnormal values by chance, but not this share.
inline constexpr double subnormal_share = 1.0 / 16;

// Statistics of a whole output

/// How many of its elements they look at, which gives a share of the error to about 1%.
inline constexpr std::int64_t max_points = 1 << 16;
/// Fewer than these don't make a test of bias.
inline constexpr std::int64_t least_points = 256;
/// In standard errors: one false alarm in 10^9.
inline constexpr double significance = 6;
/// Errors as large as the model expects are an eighth of the bound. This is three times that.
inline constexpr double max_rms_share = 0.4;
/// Truncation moves every other element, and by half a step on average. These ask for enough moved elements, as a count
/// and in bounds, nearly all on one side, or for that shift, give or take half of it.
inline constexpr std::int64_t least_moved = 24;
inline constexpr double least_lean = 0.03, one_sided_share = 0.8, truncating_steps = 0.25;

// The error that repeats

/// Inputs shrink by up to this many roundings: enough to draw every rounding afresh, and too little to move a mistake.
/// A third of it is the same for a whole tensor, or else means and norms would hardly change.
inline constexpr double nudge_roundings = 16, shared_nudge = 1.0 / 3;
/// A nudge for f32 must also reach results that depend weakly on the inputs, and one for FP8 keep to the inputs' range.
inline constexpr double least_nudge = 0x1p-16, max_nudge = 0.5;
/// A smaller relative error is left to the bound. Fast exponentials, logarithms and sines repeat theirs.
inline constexpr double least_repeating = 0x1p-13;
/// A rounded constant or table, or a saturated result, repeats up to this many roundings of the size of the terms.
inline constexpr double repeating_roundings = 1.25;
/// A narrow arithmetic leaves noise. One that is only declared excuses at most this many times the kernel's own.
inline constexpr double max_over_noise = 3;
/// Noise itself causes a little bias, so less than this share of the error's energy proves nothing.
inline constexpr double least_repeating_share = 0.25;
/// A kernel may repeat this many times what the reference repeats in the same arithmetic, since its steps differ.
inline constexpr double over_control = 3;
/// The test looks at fewer points than that of bias does, since it goes over them for each axis. They still fill all
/// slices.
inline constexpr std::int64_t max_repeating_points = 1 << 14;
/// Each axis is cut into up to this many slices, which are tested too if they have enough points. Right kernels are
/// less even than a whole output shows, so a slice is allowed more.
inline constexpr std::int64_t max_slices = 64, least_slice_points = 128;
inline constexpr double slice_leniency = 1.2;
/// The test stops at the first of these numbers of runs that decides it. Student's t for one false alarm in a million
/// holds however the elements' errors depend on each other.
struct Stage {
  int runs;
  double student_t;
};
inline constexpr Stage stages[] = {{4, 100}, {8, 14}, {16, 7.5}};  // NOLINT(modernize-avoid-c-arrays): light for nvcc
/// An arithmetic explains a failure only if its own noise is within this factor of the kernel's.
inline constexpr double noise_mismatch = 16;

// What a pass is worth

/// A case can't be judged if an output could be off by this share and pass. If the bound is as wide as the truth, all
/// rests on the test of what repeats, and that must do better.
inline constexpr double useless_resolution = 0.25, useless_without_bound = 0.05;
/// A truth this far below its bound is a zero, with float64's own rounding left on it.
inline constexpr double cancelled_share = 0x1p-20;

}  // namespace assay::model
