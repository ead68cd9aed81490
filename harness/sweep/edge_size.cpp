#include "harness/sweep/edge_size.hpp"

#include <fmt/format.h>

#include "harness/engine/workload.hpp"
#include "harness/launch/footprint.hpp"
#include "harness/support/clock.hpp"
#include "harness/support/text.hpp"
#include "harness/sweep/resizer.hpp"
#include "harness/sweep/targeted_edges.hpp"

namespace assay {
namespace {

double reference_seconds(const Experiment& experiment, Device& device) {
  Workload workload(experiment, device);
  const WallClock clock;
  workload.oracle().truth();
  return clock.seconds();
}

/// The reference of an op such as attention takes the square of a length, or more. This times it on lengths that grow
/// fourfold, until the trend is clear.
std::optional<std::string> too_slow(const Experiment& experiment, const Declaration& op, Device& device) {
  constexpr std::int64_t first_length = 512;
  constexpr double measurable_seconds = 0.05;
  constexpr double max_seconds = 20;
  const std::vector<SizeAxis> axes = size_axes(op);
  const std::int64_t full = axes.empty() ? 0 : axes.front().length_in(op);
  if (full < (1 << 16) || (op.rows == full && op.splits_by_row(experiment.widest_pass()))) return std::nullopt;
  const Resizer resizer(experiment.op, experiment.dtype);
  double before = INFINITY;
  for (std::int64_t length = first_length; 4 * length < full; length *= 4) {
    const std::optional<Params> params = resizer.with(experiment.params, axes.front(), {length});
    if (!params) continue;
    Experiment shorter = experiment;
    shorter.params = *params;
    double seconds = reference_seconds(shorter, device);
    const auto forecast = [&] {
      const double exponent = std::clamp(std::log(seconds / before) / std::log(4), 1.0, 3.0);
      return seconds < measurable_seconds
                 ? 0
                 : seconds * std::pow(static_cast<double>(full) / static_cast<double>(length), exponent);
    };
    if (forecast() > max_seconds)
      seconds = std::min(seconds, reference_seconds(shorter, device));  // It may have been disturbed
    if (forecast() > max_seconds) return fmt::format("one run of its reference would take about {:.0f} s", forecast());
    before = seconds;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> oversized_edge(const Experiment& experiment, const Declaration& op, Device& device) {
  constexpr double max_host_bytes = 1 << 30;
  if (op.max_elements() > max_thin_elements) {
    if (!device.is_gpu()) return "it tries a GPU's limits, and would take the CPU minutes";
    if (const double bytes = reference_bytes(experiment, op); bytes > max_host_bytes) {
      return fmt::format("its reference would need {}{}", bytes_text(bytes),
                         op.splits_by_row(experiment.widest_pass()) ? "" : ", since its rows are not independent");
    }
    if (const double bytes = host_made_bytes(experiment, op); bytes > max_host_bytes / 2)
      return fmt::format("the inputs that are made on the host would need {}", bytes_text(bytes));
  }
  return too_slow(experiment, op, device);
}

}  // namespace assay
