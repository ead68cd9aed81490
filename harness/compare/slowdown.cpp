#include "harness/compare/slowdown.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/compare/symptoms.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// A call's launches of one name.
struct Launches {
  KernelTime longest;
  double count = 0, total_ns = 0;
  Figures figures;

  [[nodiscard]] std::string title() const { return fmt::format("{:.80}", longest.name); }
};

struct KernelPair {
  Launches before, after;

  [[nodiscard]] double growth_ns() const { return after.total_ns - before.total_ns; }
  [[nodiscard]] bool is_matched() const { return before.count > 0 && after.count > 0; }
  [[nodiscard]] bool has_same_code() const {
    return !after.longest.code.empty() && before.longest.code == after.longest.code;
  }
};

void add_side(std::map<std::string, KernelPair>& pairs, Launches KernelPair::*side, const CaseRecord& record,
              const DeviceInfo& device) {
  for (const KernelTime& kernel : record.timing.value().kernels) {
    Launches& own = pairs[kernel.name].*side;
    if (own.count == 0 || kernel.median_ns > own.longest.median_ns) own.longest = kernel;
    own.count += kernel.launches;
    own.total_ns += kernel.launches * kernel.median_ns;
  }
  for (auto& entry : pairs) (entry.second.*side).figures.add((entry.second.*side).longest, device.multiprocessors);
  for (const KernelCounters& kernel :
       record.profile.value_or(Profile()).kernels.value_or(std::vector<KernelCounters>())) {
    if (pairs.contains(kernel.name)) (pairs[kernel.name].*side).figures.add(kernel);
  }
}

/// The one that grew most comes first. The longest kernel that is gone and the longest new one count as one, since a
/// template's arguments or a library's choice are part of a name.
std::vector<KernelPair> paired_kernels(const CaseRecord& before, const CaseRecord& after, const DeviceInfo& device) {
  std::map<std::string, KernelPair> by_name;
  add_side(by_name, &KernelPair::before, before, device);
  add_side(by_name, &KernelPair::after, after, device);
  std::vector<KernelPair> pairs;
  std::ranges::transform(by_name, std::back_inserter(pairs), [](auto& entry) { return std::move(entry.second); });
  const auto unmatched_ns = [](const KernelPair& pair) { return pair.is_matched() ? 0 : pair.growth_ns(); };
  const auto [gone, added] = std::ranges::minmax_element(pairs, {}, unmatched_ns);
  if (unmatched_ns(*gone) < 0 && unmatched_ns(*added) > 0 &&
      gone->before.longest.grid.empty() == added->after.longest.grid.empty()) {
    added->before = gone->before;
    pairs.erase(gone);
  }
  std::ranges::stable_sort(pairs, std::greater(), &KernelPair::growth_ns);
  return pairs;
}

std::string durations_text(double before_ns, double after_ns) {
  return then_text(duration_text(before_ns), duration_text(after_ns));
}

std::string cause_in(const KernelPair& pair) {
  const auto& [before, after] = pair;
  if (before.count == 0)
    return fmt::format("an added launch of {}, which takes {}", after.title(), duration_text(after.total_ns));
  const std::string place =
      fmt::format("{}, which takes {}", after.title(), durations_text(before.total_ns, after.total_ns));
  if (after.count > 1.2 * before.count)
    return fmt::format("more launches ({:g}, then {:g}) of {}", before.count, after.count, place);
  if (const auto symptom = symptom_between(before.figures, after.figures))
    return fmt::format("{} in {}", *symptom, place);
  if (before.longest.name != after.longest.name) return fmt::format("{} has given way to {}", before.title(), place);
  if (before.longest.grid != after.longest.grid || before.longest.block != after.longest.block)
    return "another grid or block for " + place;
  if (pair.has_same_code())
    return "other arguments, or another state of the caches, for the same machine code in " + place;
  return fmt::format("{} {}", after.longest.code.empty() ? "a change in" : "other machine code in", place);
}

std::string cause_of(const TimingRecord& before, const TimingRecord& after, const std::vector<KernelPair>& pairs,
                     bool waits_for_host) {
  if (waits_for_host && before.host_ns && after.host_ns)
    return fmt::format("the host, where a call takes {}", durations_text(*before.host_ns, *after.host_ns));
  const double growth_ns = after.median_ns - before.median_ns;
  if (after.median_ns * (after.stall_factor() - before.stall_factor()) > std::max(growth_ns, 0.0))
    return "a stall in some of the calls";
  double kernels_growth_ns = 0;
  double more_launches = 0;
  for (const KernelPair& pair : pairs) {
    kernels_growth_ns += pair.growth_ns();
    more_launches += pair.after.count - pair.before.count;
  }
  const bool is_in_kernels = kernels_growth_ns > growth_ns / 2;
  if (before.held && !after.held && !is_in_kernels)
    return "the call now waits for the GPU, which then idles until the next launch";
  if (pairs.empty()) return "";
  if (is_in_kernels || (more_launches > 0.5 && pairs.front().after.count > pairs.front().before.count))
    return cause_in(pairs.front());
  if (more_launches > 0.5) return fmt::format("{:g} more launches in a call", more_launches);
  return after.held ? "longer gaps between its kernels" : "the host, which the GPU waits for within the call";
}

/// Lists a pair's figures, each as it was and as it is.
class Facts {
 public:
  explicit Facts(const KernelPair& pair) : pair_(pair) {}

  /// `text` is empty where a side lacks the figure.
  void add(const char* name, const std::function<std::string(const Launches&)>& text) {
    const std::string before = text(pair_.before);
    const std::string after = text(pair_.after);
    if (before.empty() && after.empty()) return;
    facts_.push_back(
        fmt::format("{} {}", name, before.empty() || after.empty() ? before + after : then_text(before, after)));
  }

  void add_figure(const char* name, const char* figure, std::string (*text)(double)) {
    add(name, [&](const Launches& side) { return std::isnan(side.figures[figure]) ? "" : text(side.figures[figure]); });
  }

  [[nodiscard]] std::string joined() const { return join(facts_, "; "); }

 private:
  const KernelPair& pair_;
  std::vector<std::string> facts_;
};

std::string count_text(double count) { return fmt::format("{:.3g}", count); }
std::string whole_percent_text(double percent) { return fmt::format("{:.0f}%", percent); }

std::string launch_line(const KernelPair& pair) {
  using Side = const Launches&;
  Facts facts(pair);
  facts.add("time", [](Side side) { return side.count > 0 ? duration_text(side.total_ns) : ""; });
  if (std::max(pair.before.count, pair.after.count) != 1)
    facts.add("launches", [](Side side) { return side.count > 0 ? count_text(side.count) : ""; });
  facts.add("grid", [](Side side) { return fmt::format("{}", fmt::join(side.longest.grid, "x")); });
  facts.add("block", [](Side side) { return fmt::format("{}", fmt::join(side.longest.block, "x")); });
  facts.add("registers",
            [](Side side) { return side.longest.registers ? std::to_string(*side.longest.registers) : ""; });
  facts.add_figure("spills", "local_bytes", bytes_text);
  facts.add("shared memory", [](Side side) {
    return side.longest.shared_bytes ? bytes_text(static_cast<double>(*side.longest.shared_bytes)) : "";
  });
  facts.add_figure("occupancy", "max_occupancy_percent", whole_percent_text);
  const std::string title = pair.is_matched()      ? then_text(pair.before.title(), pair.after.title())
                            : pair.after.count > 0 ? "added " + pair.after.title()
                                                   : "gone " + pair.before.title();
  return fmt::format("{}: {}{}", title, facts.joined(), pair.has_same_code() ? "; the same machine code" : "");
}

std::string counters_line(const KernelPair& pair) {
  Facts facts(pair);
  facts.add_figure("DRAM traffic", "dram_bytes", bytes_text);
  facts.add_figure("L2 traffic", "l2_bytes", bytes_text);
  facts.add_figure("L1 hits", "l1_hit_percent", whole_percent_text);
  facts.add_figure("L2 hits", "l2_hit_percent", whole_percent_text);
  facts.add_figure("bank conflicts", "bank_conflicts", count_text);
  facts.add_figure("instructions", "instructions", count_text);
  facts.add("main stall:", [](const Launches& side) {
    return side.figures.main_stall() != nullptr ? side.figures.main_stall()->words : "";
  });
  return "its counters: " + facts.joined();
}

}  // namespace

Slowdown explain_slowdown(const CaseRecord& before, const CaseRecord& after, const DeviceInfo& device,
                          bool waits_for_host) {
  constexpr std::size_t max_listed = 8;
  const TimingRecord& earlier = before.timing.value();
  const TimingRecord& later = after.timing.value();
  const bool is_traced = !earlier.kernels.empty() && !later.kernels.empty();
  const std::vector<KernelPair> pairs = is_traced ? paired_kernels(before, after, device) : std::vector<KernelPair>();
  Slowdown slowdown;
  if (const std::string cause = cause_of(earlier, later, pairs, waits_for_host); !cause.empty())
    slowdown.cause = fmt::format("Likeliest cause: {}.", cause);
  for (std::size_t index = 0; index < std::min(pairs.size(), max_listed); ++index) {
    slowdown.evidence.push_back(launch_line(pairs[index]));
    if (pairs[index].after.figures.has_counters()) slowdown.evidence.push_back(counters_line(pairs[index]));
  }
  if (pairs.size() > max_listed)
    slowdown.evidence.push_back(fmt::format("and {} kernels that grew less", pairs.size() - max_listed));
  if (!later.untraced.empty()) slowdown.evidence.push_back("its kernels can't be traced: " + later.untraced);
  if (earlier.host_ns && later.host_ns)
    slowdown.evidence.push_back("the host's time: " + durations_text(*earlier.host_ns, *later.host_ns));
  if (before.profile && after.profile)
    slowdown.evidence.push_back(
        fmt::format("Nsight Compute can compare {} with {}", after.profile->file, before.profile->file));
  return slowdown;
}

}  // namespace assay
