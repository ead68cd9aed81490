#include "harness/compare/symptoms.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "harness/support/text.hpp"

namespace assay {
namespace {

using Of = const Figures&;

double product_of(const std::vector<std::int64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                         [](double all, auto each) { return all * static_cast<double>(each); });
}

double stall_of(Of figures, const Stall& stall) { return std::fmax(figures[std::string("stall_") + stall.reason], 0); }

double global_sectors(Of figures) { return figures["load_sectors"] + figures["store_sectors"]; }
double traffic_bytes(Of figures) { return std::max(figures["l2_bytes"], 32 * global_sectors(figures)); }
double tensor_cycles(Of figures) { return figures["tensor_percent"] * figures["cycles"]; }
double warps_a_multiprocessor(Of figures) {
  return figures["blocks"] * std::ceil(figures["threads"] / 32) / figures["multiprocessors"];
}

/// Of the bytes in the sectors that it fetches or writes.
double used_share(Of figures) {
  return (figures["load_use_percent"] * figures["load_sectors"] +
          figures["store_use_percent"] * figures["store_sectors"]) /
         global_sectors(figures) / 100;
}

/// A few bytes of stack that are never touched cost nothing, which only counters can tell.
bool spills(Of figures) {
  return figures.has_counters() ? figures["local_sectors"] > 0.05 * global_sectors(figures)
                                : figures["local_bytes"] > 0;
}

/// Each conflict takes a cycle of one multiprocessor.
double conflict_share(Of figures) { return figures["bank_conflicts"] / figures["cycles"]; }

bool is_underfilled(Of figures, double warps) {
  return figures["blocks"] < figures["multiprocessors"] ||
         (warps_a_multiprocessor(figures) < warps && figures["blocks"] < 4 * figures["multiprocessors"]);
}

auto shown(const char* name, const char* format) {
  return [=](Of figures) { return fmt::format(fmt::runtime(format), figures[name]); };
}

struct Symptom {
  const char* words;
  bool (*has_grown)(Of before, Of after);
  bool (*limits)(Of figures);
  std::function<std::string(Of)> evidence;
};

/// The specific ones come first, since each of them also adds traffic or instructions.
const std::vector<Symptom>& symptoms() {
  static const std::vector<Symptom> all{
      {"less use of the tensor cores",
       [](Of a, Of b) { return a["tensor_percent"] > 3 && tensor_cycles(b) < 0.2 * tensor_cycles(a); },
       [](Of /*figures*/) { return false; }, shown("tensor_percent", "{:.0f}% busy")},
      {"f64 arithmetic", [](Of a, Of b) { return b["f64_percent"] > 5 && b["f64_percent"] > 4 * a["f64_percent"]; },
       [](Of f) { return f["f64_percent"] > 40; }, shown("f64_percent", "its units {:.0f}% busy")},
      {"register spills",
       [](Of a, Of b) {
         return spills(b) &&
                (b["local_bytes"] > 1.25 * a["local_bytes"] || b["local_sectors"] > 1.5 * a["local_sectors"]);
       },
       [](Of f) { return f["local_sectors"] > 0.2 * global_sectors(f); },
       [](Of f) {
         return f["local_bytes"] >= 0 ? bytes_text(f["local_bytes"]) + " a thread"
                                      : bytes_text(32 * f["local_sectors"]) + " read back";
       }},
      {"atomics", [](Of a, Of b) { return b["atomic_sectors"] > 2 * a["atomic_sectors"] + 0.002 * global_sectors(b); },
       [](Of f) { return f["atomic_sectors"] > 0.05 * global_sectors(f) && f["issue_percent"] < 30; },
       shown("atomic_sectors", "{:.3g} sectors")},
      {"bank conflicts",
       [](Of a, Of b) { return conflict_share(b) > 0.1 && b["bank_conflicts"] > 2 * a["bank_conflicts"]; },
       [](Of f) { return conflict_share(f) > 0.4; }, shown("bank_conflicts", "{:.3g}")},
      {"uncoalesced accesses", [](Of a, Of b) { return used_share(b) < 0.75 * used_share(a); },
       [](Of f) { return used_share(f) < 0.4 && f["issue_percent"] < 50; },
       [](Of f) { return percent_text(used_share(f)) + " of each sector used"; }},
      {"too few blocks to fill the GPU",
       [](Of a, Of b) { return b["blocks"] < 0.75 * a["blocks"] && is_underfilled(b, 32); },
       [](Of f) { return is_underfilled(f, 8); }, shown("blocks", "{:.0f} blocks")},
      {"divergent branches",
       [](Of a, Of b) { return b["threads_per_instruction"] < 0.7 * a["threads_per_instruction"]; },
       [](Of f) { return f["threads_per_instruction"] < 16 && f["issue_percent"] > 40; },
       shown("threads_per_instruction", "{:.1f} of 32 threads active")},
      {"memory traffic",
       [](Of a, Of b) { return traffic_bytes(b) > 1.2 * traffic_bytes(a) && !(b["issue_percent"] > 70); },
       [](Of /*figures*/) { return false; }, [](Of f) { return bytes_text(traffic_bytes(f)); }},
      {"instructions",
       [](Of a, Of b) { return b["instructions"] > 1.2 * a["instructions"] && b["issue_percent"] > 50; },
       [](Of f) { return f["issue_percent"] > 60; }, shown("instructions", "{:.3g}")},
      {"low occupancy", [](Of a, Of b) { return b["max_occupancy_percent"] < 0.8 * a["max_occupancy_percent"]; },
       [](Of f) { return f["max_occupancy_percent"] <= 25; }, shown("max_occupancy_percent", "at most {:.0f}%")},
      // What is still in the cache at the kernel's end makes the count of a small one vary by half.
      {"cache misses", [](Of a, Of b) { return b["dram_bytes"] > 1.2 * a["dram_bytes"] + 2e7; },
       [](Of /*figures*/) { return false; }, [](Of f) { return bytes_text(f["dram_bytes"]) + " from or to DRAM"; }},
      {"instructions", [](Of a, Of b) { return b["instructions"] > 1.2 * a["instructions"]; },
       [](Of /*figures*/) { return false; }, shown("instructions", "{:.3g}")}};
  return all;
}

}  // namespace

void Figures::add(const KernelTime& launch, std::optional<std::int64_t> multiprocessors) {
  const auto set = [&](const char* name, auto value) {
    if (value) values_[name] = static_cast<double>(*value);
  };
  set("local_bytes", launch.local_bytes);
  set("max_occupancy_percent", launch.occupancy_percent);
  set("multiprocessors", multiprocessors);
  if (!launch.grid.empty())
    values_.insert({{"blocks", product_of(launch.grid)}, {"threads", product_of(launch.block)}});
}

void Figures::add(const KernelCounters& launch) {
  const bool is_longest = !(launch.duration_ns.value_or(0) <= (*this)["duration_ns"]);
  auto given = launch.counters;
  given.insert({{"duration_ns", launch.duration_ns.value_or(0)}, {"dram_percent", launch.dram_percent.value_or(NAN)}});
  for (const auto& [name, value] : given) {
    if (name.ends_with("_bytes") || name.ends_with("_sectors") || name == "bank_conflicts" || name == "instructions" ||
        name == "cycles") {
      values_[name] += value;
    } else if (is_longest) {
      values_[name] = value;
    }
  }
}

double Figures::operator[](const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? NAN : found->second;
}

const Stall* Figures::main_stall(const Figures& earlier) const {
  const auto growth = [&](const Stall& stall) { return stall_of(*this, stall) - stall_of(earlier, stall); };
  const Stall* most = &*std::ranges::max_element(stalls, {}, growth);
  return growth(*most) > 0 ? most : nullptr;
}

std::optional<std::string> symptom_between(const Figures& before, const Figures& after) {
  for (const Symptom& each : symptoms()) {
    if (each.has_grown(before, after))
      return fmt::format("{} ({})", each.words, then_text(each.evidence(before), each.evidence(after)));
  }
  const Stall* stall = before.has_counters() ? after.main_stall(before) : nullptr;
  if (stall == nullptr || stall_of(after, *stall) < 1.5 * stall_of(before, *stall) + 1) return std::nullopt;
  return fmt::format("{} ({:.1f}, then {:.1f} cycles an instruction)", stall->words, stall_of(before, *stall),
                     stall_of(after, *stall));
}

std::optional<std::string> limiter_of(const Figures& figures) {
  constexpr double busy_percent = 60;
  if (!figures.has_counters()) return std::nullopt;
  if (figures["tensor_percent"] > busy_percent)
    return fmt::format("the tensor cores ({:.0f}% busy)", figures["tensor_percent"]);
  if (figures["dram_percent"] > busy_percent)
    return fmt::format("memory traffic ({:.0f}% of DRAM's peak)", figures["dram_percent"]);
  for (const Symptom& each : symptoms()) {
    if (each.limits(figures)) return fmt::format("{} ({})", each.words, each.evidence(figures));
  }
  const Stall* stall = figures.main_stall();
  if (stall == nullptr) return std::nullopt;
  return fmt::format("{} ({:.1f} cycles an instruction)", stall->words, stall_of(figures, *stall));
}

std::string then_text(const std::string& before, const std::string& after) {
  return before == after ? before : fmt::format("{}, then {}", before, after);
}

}  // namespace assay
