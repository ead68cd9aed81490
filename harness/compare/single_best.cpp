#include "harness/compare/single_best.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string single_text(const TunedShapes& shapes) {
  const CaseRecord& any = *shapes.front();
  const Mode mode = any.timing.value().mode;
  const std::string subject = fmt::format("{} {} {} {}{}, over {} shapes", any.op, any.dtype, any.pass, any.variant,
                                          mode == Mode::cold ? "" : fmt::format(" {}", name_of(mode)), shapes.size());
  const std::optional<SingleConfiguration> single = best_single(shapes);
  if (!single) return subject + ": no one configuration has passed on all of them";
  const std::string best =
      fmt::format("{}: the best single configuration is {}", subject, configuration_text(single->configuration));
  if (single->worst_loss == 0) return best + ", which wins everywhere";
  return fmt::format("{}, which loses at most {}, at {}", best, percent_text(single->worst_loss),
                     configuration_text(single->worst_case->params));
}

}  // namespace

std::vector<TunedShapes> tuned_shapes(std::span<const CaseRecord* const> cases) {
  const auto kind_of = [](const CaseRecord& record) {
    return std::tuple(record.op, record.dtype, record.pass, record.variant, record.timing.value().mode);
  };
  std::vector<TunedShapes> groups;
  std::map<decltype(kind_of({})), std::size_t> places;
  for (const CaseRecord* record : cases) {
    if (!record->passed() || !record->timing || !record->tuning || record->tuning->winner() == nullptr) continue;
    const auto [place, is_new] = places.try_emplace(kind_of(*record), groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(record);
  }
  return groups;
}

std::vector<SingleConfiguration> rank_singles(const TunedShapes& shapes) {
  struct Standing {
    SingleConfiguration single;
    std::size_t passes = 0;
    bool is_out = false;
  };
  std::map<Params, Standing> standings;
  for (const CaseRecord* shape : shapes) {
    const double best_ns = std::max(shape->tuning->winner()->median_ns.value(), 1.0);
    for (const Attempt& attempt : shape->tuning->attempts) {
      Standing& standing = standings[attempt.configuration];
      standing.is_out = standing.is_out || !attempt.is_in_the_running();
      standing.passes += attempt.passed() ? 1 : 0;
      const double loss = std::max(attempt.median_ns.value_or(0) / best_ns - 1, 0.0);
      if (standing.single.worst_case == nullptr || loss > standing.single.worst_loss)
        standing.single = {attempt.configuration, loss, shape};
    }
  }
  std::vector<SingleConfiguration> ranked;
  for (auto& [configuration, standing] : standings) {
    standing.single.passed_everywhere = standing.passes == shapes.size();
    if (!standing.is_out) ranked.push_back(std::move(standing.single));
  }
  std::ranges::stable_sort(ranked, {}, &SingleConfiguration::worst_loss);
  return ranked;
}

std::optional<SingleConfiguration> best_single(const TunedShapes& shapes) {
  const std::vector<SingleConfiguration> ranked = rank_singles(shapes);
  const auto found = std::ranges::find_if(ranked, &SingleConfiguration::passed_everywhere);
  return found == ranked.end() ? std::nullopt : std::optional(*found);
}

std::vector<std::string> single_lines(const std::vector<CaseRecord>& cases) {
  std::vector<const CaseRecord*> records;
  records.reserve(cases.size());
  for (const CaseRecord& record : cases) records.push_back(&record);
  std::vector<std::string> lines;
  for (const TunedShapes& shapes : tuned_shapes(records)) {
    if (shapes.size() > 1) lines.push_back(single_text(shapes));
  }
  return lines;
}

}  // namespace assay
